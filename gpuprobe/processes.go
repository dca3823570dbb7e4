package gpuprobe

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/gpuprobe/internal/driver"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

// processFacts are what /proc tells of a process.
type processFacts struct {
	name, user, container string
	job                   string   // the id of the login's own bare job that it belongs to
	sessions              []string // its own and its ancestors'; nil if it cannot be seen in /proc
	started               time.Time
}

// parseProcessFacts reads what describe_processes printed among these lines, by pid.
func parseProcessFacts(lines []string) map[string]processFacts {
	byPID := map[string]processFacts{}
	for _, line := range lines {
		kind, rest, _ := strings.Cut(line, " /proc/")
		end := strings.IndexAny(rest, " /")
		if end < 0 {
			continue
		}
		pid, text := rest[:end], rest[end+1:]
		facts := byPID[pid]
		switch kind {
		case "name":
			facts.name = strings.TrimPrefix(text, "comm:")
		case "user":
			facts.user = strings.TrimPrefix(text, "UNKNOWN")
		case "cgroup":
			facts.container = strings.TrimPrefix(text, "cgroup:")
		case "job":
			facts.job = strings.TrimPrefix(text, "environ:FLEET_JOB_ID=")
		case "sessions":
			facts.sessions = strings.Fields(text)
		case "started":
			facts.started = job.UnixTime(text)
		}
		byPID[pid] = facts
	}
	return byPID
}

type process struct {
	driver.Process
	processFacts
}

// program returns the process's name without its folder and options.
func (p process) program() string {
	name, _, _ := strings.Cut(cmp.Or(p.Name, p.name, "a process"), " -")
	if strings.HasPrefix(name, "/") || strings.HasPrefix(name, ".") {
		name = name[strings.LastIndex(name, "/")+1:]
	}
	return name
}

func (p process) memoryMiB() int { return *cmp.Or(p.MemoryMiB, new(int)) }

// These have a card open while it only shows a screen.
var desktopPrograms = []string{
	"X", "Xorg", "Xwayland", "gnome-shell", "gnome-remote-desktop-daemon", "gnome-control-center", "gnome-text-editor",
	"gnome-initial-setup", "mutter", "mutter-x11-frames", "nautilus", "ptyxis", "snapd-desktop-integration",
	"xdg-desktop-portal-gnome", "kwin", "kwin_wayland", "kwin_x11", "plasmashell", "sddm-greeter", "cinnamon", "xfwm4",
	"sway", "Hyprland", "cosmic-comp", "picom", "compiz", "marco", "firefox",
}

func (p process) isDesktop() bool {
	// Chromium and Electron programs draw through a helper with this option.
	return slices.Contains(desktopPrograms, p.program()) || strings.Contains(p.Name, " --type=gpu-process")
}

// isWindow tells any other program of a desktop from a renderer: it only draws, it is that of the person
// whose desktop the card shows, it is small, and the card has little to do.
func (c *card) isWindow(p process) bool {
	const workingPercent = 50
	isWorking := c.Utilization == nil || *c.Utilization >= workingPercent
	return p.OnlyDraws && p.container == "" && slices.Contains(c.desktopUsers, p.user) && p.memoryMiB() <= idleMemoryMiB && !isWorking
}

func (cl *classifier) addProcesses(listed []driver.Process, facts map[string]processFacts) {
	cardOf := map[*driver.Card]*card{}
	for _, c := range cl.cards {
		cardOf[c.asRead] = c
	}
	for _, one := range listed {
		p, c := process{one, facts[one.PID]}, cardOf[one.Card]
		if p.isDesktop() && !slices.Contains(c.desktopUsers, p.user) {
			c.desktopUsers = append(c.desktopUsers, p.user)
		}
	}
	for _, one := range listed {
		p, c := process{one, facts[one.PID]}, cardOf[cmp.Or(one.Card.ServedBy, one.Card)]
		holder, jobID := cl.holderOf(p)
		if p.isDesktop() || p.IsIdleServer || jobID == "" && c.isWindow(p) {
			c.background += p.memoryMiB()
			continue
		}
		claim := c.addProcess(p, jobID)
		if claim == nil {
			cl.noteStray(c, p, jobID)
		} else if holder.Kind == Process {
			holder.User = claim.User // on a shared login that is the person
		}
		c.hold(holder)
	}
}

// holderOf finds the job of a process by the claims too, since other logins' variables and Docker may be closed.
func (cl *classifier) holderOf(p process) (holder Holder, jobID string) {
	user := p.user
	if p.container != "" && user == "root" {
		user = "" // a container's root is no person
	}
	holder, jobID = Holder{Process, fmt.Sprintf("%s (pid %s)", p.program(), p.PID), user, p.started}, p.job
	for _, container := range cl.inventory.Containers {
		if container.ID == p.container {
			holder = Holder{Container, container.Name, cmp.Or(cl.inventory.UserOf(container), user), container.Started}
			jobID = container.JobID()
		}
	}
	// A job may start another, so the nearest session counts.
	for _, session := range p.sessions {
		if id, isJobs := cl.jobBySession[session]; isJobs {
			jobID = id
			break
		}
	}
	return holder, cmp.Or(cl.jobByContainer[p.container], jobID)
}

// addProcess returns the claim that the process's job has on the card, or nil.
func (c *card) addProcess(p process, jobID string) *hostdir.Claim {
	c.addTenant(jobID)
	i := slices.IndexFunc(c.claims, func(claim hostdir.Claim) bool { return claim.Job == jobID })
	switch {
	case i >= 0:
		if c.MemoryByJob == nil {
			c.MemoryByJob = map[string]int{}
		}
		c.MemoryByJob[jobID] += p.memoryMiB()
		return &c.claims[i]
	case p.sessions == nil:
		c.hasUnseenProcess = true
	case p.container == "" || !slices.ContainsFunc(c.claims, isStarting):
		c.HasOutsider = true
	}
	return nil
}

// isStarting reports whether a claim has yet to name its processes, which a container may have by then.
func isStarting(claim hostdir.Claim) bool { return claim.Session == "" && claim.Container == "" }

// noteStray notes a process on a card that its job has not claimed.
func (cl *classifier) noteStray(c *card, p process, jobID string) {
	isOnUnknownSlice := len(c.Slices) > 0
	if jobID == "" || isOnUnknownSlice || !slices.ContainsFunc(cl.claims, func(claim hostdir.Claim) bool { return claim.Job == jobID }) {
		return
	}
	if cl.snapshot.Strays == nil {
		cl.snapshot.Strays = map[string][]Stray{}
	}
	stray := Stray{Index: c.Index, UUID: c.UUID, PID: p.PID, MemoryMiB: p.memoryMiB(), OnlyDraws: p.OnlyDraws}
	cl.snapshot.Strays[jobID] = append(cl.snapshot.Strays[jobID], stray)
}
