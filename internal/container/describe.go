package container

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/fleet/fleet/internal/job"
)

// Managed reports whether fleet started c. Labels alone do not tell, since an
// image made by docker commit hands them on to whoever runs it.
func (c *Container) Managed() bool {
	return c.Labels.Version != "" && (c.Name == c.Labels.Name || strings.HasPrefix(c.Name, c.Labels.Name+"."))
}

// JobID returns the id that c has as a job.
func (c *Container) JobID() string {
	if c.Managed() {
		return c.Labels.Job
	}
	return ShortID(c.ID)
}

var homeFolder = regexp.MustCompile(`^/home/([^/]+)`)

// UserOf returns the person that c most likely belongs to, or "".
func (inv Inventory) UserOf(c *Container) string {
	if c.Managed() {
		return c.Labels.Owner
	}
	if c.owner != "" {
		return c.owner
	}
	if account := inv.accountOf(c); account != "" {
		return account
	}
	for _, folder := range append([]string{c.Labels.ComposeDir}, c.Mounts...) {
		if match := homeFolder.FindStringSubmatch(folder); match != nil {
			return match[1]
		}
	}
	return ""
}

// accountOf returns the longest login that c's name begins with.
func (inv Inventory) accountOf(c *Container) string {
	longest := ""
	for _, account := range inv.accounts {
		if len(account) > len(longest) && (strings.HasPrefix(c.Name, account+"_") || strings.HasPrefix(c.Name, account+"-")) {
			longest = account
		}
	}
	return longest
}

// StopMarks are what fleet has noted on a host of how it ended a container.
type StopMarks struct {
	Stopped  bool
	Killed   bool // at once, without being asked to end
	TimedOut bool
	Yielded  bool
	Outgrown bool
	Strayed  bool
	Idle     bool // it is Stopped then too
}

// Describe returns c as a job, as me sees it.
func (inv Inventory) Describe(c *Container, me job.Person, marks StopMarks) job.Job {
	j := job.Job{
		ID: c.JobID(), Name: c.Name, Kind: job.KindContainer, User: inv.UserOf(c), Managed: c.Managed(),
		Created: c.Created, Started: c.Started, Handle: c.ID, Image: c.Image, Folders: c.Mounts,
	}
	ids := c.Grant().IDs
	l := c.Labels
	if j.Managed {
		j.Project, j.Service, j.Script = l.Project, l.Service, l.Script
		j.Mine = me == job.NewPerson(l.Login, l.Owner)
		j.Launch = l.Launch
		j.Node = l.node()
		if ports := c.publishedPorts(); len(ports) > 0 {
			j.Port = ports[0].HostPort
		}
		ids = strings.Split(l.GPUs+","+l.GPUUUIDs, ",")
	} else if rest, ok := strings.CutPrefix(c.Name, me.Login+"_"); ok && len(inv.accountOf(c)) <= len(me.Login) {
		j.User, j.Mine = me.Login, me.Owner == me.Login
		j.Service, j.Script = c.fabfileNames(rest)
	}
	for _, id := range ids {
		if index, err := strconv.Atoi(id); err == nil && !slices.Contains(j.GPUs, index) {
			j.GPUs = append(j.GPUs, index)
		} else if strings.HasPrefix(id, "GPU-") || strings.HasPrefix(id, "MIG-") {
			j.GPUUUIDs = append(j.GPUUUIDs, id)
		}
	}

	switch c.Status {
	case "created":
		j.State = job.Pending
	case "running", "paused", "restarting":
		j.State = job.Running
	case "exited", "dead", "removing":
		exit := job.Exit{Code: c.ExitCode, Stopped: marks.Stopped, OutOfMemory: c.OutOfMemory && c.ExitCode != 0 && !marks.Stopped}
		if marks.TimedOut {
			exit = job.Exit{Code: job.TimedOutCode, Stopped: marks.Stopped, TimedOut: true}
		}
		exit.Yielded, exit.Outgrown, exit.Strayed, exit.Idle = marks.Yielded, marks.Outgrown, marks.Strayed, marks.Idle
		j.Yielded = exit.RunsAgain()
		j.State, j.ExitCode, j.Ended = exit.State(), &exit.Code, c.Ended
		if !marks.Killed {
			j.Note = exit.Reason()
		}
	default:
		j.State = job.Unknown
	}
	return j
}

var cardSuffix = regexp.MustCompile(`(_gpu)?(_\d+)+$`)

// fabfileNames splits SERVICE_SCRIPT_0_1 or SERVICE_SCRIPT_gpu_0_1, the names
// that the fabfile gives its containers after the login.
func (c *Container) fabfileNames(name string) (service, script string) {
	name, _, _ = strings.Cut(name, ".")
	// The variable tells script fit_2 on card 0 from script fit on cards 2 and 0.
	rest, found := strings.CutSuffix(name, "_"+strings.Join(c.visibleDevices(), "_"))
	if found {
		rest = strings.TrimSuffix(rest, "_gpu")
	} else {
		rest = cardSuffix.ReplaceAllString(name, "")
	}
	if rest == name {
		return "", ""
	}
	if script, ok := strings.CutPrefix(rest, c.Labels.ComposeService+"_"); ok {
		return c.Labels.ComposeService, script
	}
	service, script, _ = strings.Cut(rest, "_")
	return service, script
}
