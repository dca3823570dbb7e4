package hostdir

import (
	"fmt"
	"strconv"
	"strings"
)

const claimHeader = "fleet-claim 1"

// A Claim is the text of a file in the claims folder. Any login can write one,
// so it is only ever shown and compared.
type Claim struct {
	Job, Name, User string
	GPUUUIDs        []string
	Port            int
	// Session is "BOOT_ID SID START_TIME" of a bare job, whose claim also lives while that session has a process.
	Session string
}

// String returns the text of the claim's file.
func (c Claim) String() string {
	var text strings.Builder
	field := func(key, value string) {
		fmt.Fprintf(&text, "%s %s\n", key, strings.ReplaceAll(value, "\n", " "))
	}
	text.WriteString(claimHeader + "\n")
	field("job", c.Job)
	for _, uuid := range c.GPUUUIDs {
		field("gpu", uuid)
	}
	if c.Port != 0 {
		field("port", strconv.Itoa(c.Port))
	}
	field("user", c.User)
	field("name", c.Name)
	if c.Session != "" {
		field("session", c.Session)
	}
	return text.String()
}

// ParseClaim reads the lines of a claim's file. It is not understood if it is of another version and names no card.
func ParseClaim(lines []string) (c Claim, understood bool) {
	for _, line := range lines {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch key {
		case "fleet-claim":
			understood = understood || line == claimHeader
		case "job":
			c.Job = value
		case "name":
			c.Name = value
		case "user":
			c.User = value
		case "gpu":
			c.GPUUUIDs = append(c.GPUUUIDs, value)
			understood = true
		case "port":
			c.Port, _ = strconv.Atoi(value)
		case "session":
			c.Session = value
		}
	}
	return c, understood
}
