package hostdir

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/job"
)

const claimHeader = "fleet-claim 1"

// A Claim is the text of a file in the claims folder. Any login can write one,
// so it is only ever shown and compared.
type Claim struct {
	Job, Name, User string
	GPUUUIDs        []string
	Parents         []string // the UUIDs of the GPUs that its slices or partitions are parts of
	Port            int      // of its notebook, or of its ranks' master
	JobPort         int      // its $FLEET_PORT

	Priority job.Priority
	// Since is zero in the claims of a fleet that has no queue. Until is when the job's time is up, or zero.
	Since, Until time.Time
	ShareMiB     int    // what a sharing job has stated for each card
	Batch        string // the ticket of the batch that it is a task of
	IsHold       bool   // it keeps the cards for other jobs of its User
	IsLasting    bool   // it runs until somebody stops it, as a rollout or a notebook does

	// Session is "BOOT_ID SID START_TIME" of a bare job, whose claim also lives while that session has a process.
	Session   string
	Container string // the id of the job's container
	// YieldsBy is when a job that is yielding will be killed, or zero.
	YieldsBy time.Time

	// IsUnsupervised is not in the file. A reader sets it if only the Session keeps the claim alive.
	IsUnsupervised bool
}

// String returns the text of the claim's file. What a job learns after its start comes last, so that it can be appended.
func (c Claim) String() string {
	var text strings.Builder
	field := func(key, value string) {
		fmt.Fprintf(&text, "%s %s\n", key, strings.ReplaceAll(value, "\n", " "))
	}
	fieldIf := func(isSet bool, key, value string) {
		if isSet {
			field(key, value)
		}
	}
	timeField := func(key string, t time.Time) { fieldIf(!t.IsZero(), key, strconv.FormatInt(t.Unix(), 10)) }

	text.WriteString(claimHeader + "\n")
	field("job", c.Job)
	for _, uuid := range c.GPUUUIDs {
		field("gpu", uuid)
	}
	for _, uuid := range c.Parents {
		field("parent", uuid)
	}
	fieldIf(c.Port != 0, "port", strconv.Itoa(c.Port))
	fieldIf(c.JobPort != 0, "job-port", strconv.Itoa(c.JobPort))
	field("user", c.User)
	field("name", c.Name)
	fieldIf(c.Priority != job.Normal, "priority", c.Priority.String())
	timeField("since", c.Since)
	timeField("until", c.Until)
	fieldIf(c.ShareMiB > 0, "share", strconv.Itoa(c.ShareMiB))
	fieldIf(c.Batch != "", "batch", c.Batch)
	fieldIf(c.IsHold, "kind", "hold")
	fieldIf(c.IsLasting, "kind", "lasting")
	fieldIf(c.Session != "", "session", c.Session)
	fieldIf(c.Container != "", "container", c.Container)
	timeField("yields-by", c.YieldsBy)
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
		case "parent":
			c.Parents = append(c.Parents, value)
		case "port":
			c.Port = job.Number(value)
		case "job-port":
			c.JobPort = job.Number(value)
		case "priority":
			_ = c.Priority.UnmarshalText([]byte(value)) // one that is not known is normal
		case "since":
			c.Since = job.UnixTime(value)
		case "until":
			c.Until = job.UnixTime(value)
		case "share":
			c.ShareMiB = min(max(job.Number(value), 0), job.MostShareMiB)
		case "batch":
			c.Batch = value
		case "kind":
			c.IsHold = c.IsHold || value == "hold"
			c.IsLasting = c.IsLasting || value == "lasting"
		case "session":
			c.Session = value
		case "container":
			c.Container = value
		case "yields-by":
			c.YieldsBy = job.UnixTime(value)
		}
	}
	return c, understood
}

// SessionID returns the id of the claim's Session, or "".
func (c Claim) SessionID() string {
	if fields := strings.Fields(c.Session); len(fields) == 3 {
		return fields[1]
	}
	return ""
}

// WithoutCopies leaves out the second copy that a claim has on a host with a shared_dir.
func WithoutCopies(claims []Claim) []Claim {
	seen := map[string]bool{}
	return slices.DeleteFunc(claims, func(c Claim) bool {
		key := c.Job + " " + c.Name + " " + strings.Join(c.GPUUUIDs, " ")
		isCopy := seen[key] && c.Job != ""
		seen[key] = true
		return isCopy
	})
}
