package gpuprobe

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const claimHeader = "fleet-claim 1"

// A claim is the text of a file in the claims folder. Any login can write one,
// so it is only ever shown and compared.
type claim struct {
	job, name, user string
	uuids           []string
	port            int
	understood      bool
}

func (c claim) String() string {
	var text strings.Builder
	field := func(key, value string) {
		fmt.Fprintf(&text, "%s %s\n", key, strings.ReplaceAll(value, "\n", " "))
	}
	text.WriteString(claimHeader + "\n")
	field("job", c.job)
	for _, uuid := range c.uuids {
		field("gpu", uuid)
	}
	if c.port != 0 {
		field("port", strconv.Itoa(c.port))
	}
	field("user", c.user)
	field("name", c.name)
	return text.String()
}

// parseClaims returns the live claims, or why they cannot all be known.
func parseClaims(s section) (claims []claim, trouble string) {
	if !s.whole {
		return nil, "the claims in /var/tmp/fleet were not read in time"
	}
	if !slices.Contains(s.lines, "ok") {
		return nil, "claims cannot be read: " + strings.Join(s.lines, "; ")
	}
	for _, line := range s.lines {
		if line == "claim" {
			claims = append(claims, claim{})
		}
		text, inside := strings.CutPrefix(line, " ")
		if !inside || len(claims) == 0 {
			continue
		}
		c := &claims[len(claims)-1]
		switch key, value, _ := strings.Cut(strings.TrimSpace(text), " "); key {
		case "fleet-claim":
			c.understood = c.understood || text == claimHeader
		case "job":
			c.job = value
		case "name":
			c.name = value
		case "user":
			c.user = value
		case "gpu":
			c.uuids, c.understood = append(c.uuids, value), true
		case "port":
			c.port, _ = strconv.Atoi(value)
		}
	}
	if slices.ContainsFunc(claims, func(c claim) bool { return !c.understood }) {
		trouble = "a claim in /var/tmp/fleet is in a form that this fleet does not know"
	}
	return claims, trouble
}
