package container

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// restartTime is how long a daemon that has stopped is expected back, with its containers of --restart always.
const restartTime = 2 * time.Minute

const noAnswer = "Docker does not answer"

// A daemon is what came of asking one dockerd.
type daemon struct {
	socket        string
	state         string // "" if it was cut short
	complaint     string // the last of docker's errors
	isRunning     bool   // by its pid file
	hasJustMoved  bool   // it started or stopped within restartTime
	hasAskedNodes bool
}

// read takes a line that is no container's.
func (d *daemon) read(line string) {
	if d.state != "" {
		return
	}
	key, value, _ := strings.Cut(line, " ")
	switch key {
	case "daemon":
		d.socket = value
	case "state":
		d.state = value
	case "process":
		d.isRunning = value == "dockerd"
	case "changed":
		var now, then int64
		_, err := fmt.Sscan(value, &now, &then)
		d.hasJustMoved = err == nil && time.Unix(now, 0).Sub(time.Unix(then, 0)).Abs() < restartTime
	default:
		isHarmless := line == "" || strings.Contains(line, "No such container") || strings.Contains(line, "No such object") ||
			strings.HasPrefix(line, "WARNING")
		if d.socket != "" && !isHarmless && d.access() != Denied && d.access() != Down {
			d.complaint = line
		}
	}
}

func (d *daemon) isSystems() bool {
	return d.socket == "/var/run/docker.sock" || d.socket == "/run/docker.sock"
}

func (d *daemon) access() Access {
	says := func(text string) bool { return strings.Contains(d.complaint, text) }
	access := Access(d.state)
	switch {
	case access == Absent, access == Podman, access == Remote:
		return access
	case access == Usable && (d.complaint == "" || d.hasAskedNodes): // what inspect could not tell, the nodes do
		return Usable
	case says("ermission denied"):
		return Denied
	case says("Cannot connect to"), says("no such file"), says("connection refused"):
		return Down
	}
	return Broken
}

// weigh decides what the daemons' answers leave in doubt. The first is the login's own.
func (inv *Inventory) weigh(daemons []*daemon, hasOrphans bool) {
	// The system's daemon need not listen where it usually does.
	hasOtherAddress := slices.ContainsFunc(daemons, func(d *daemon) bool {
		return d.access() == Usable && !strings.HasPrefix(d.socket, "/run/user/")
	})
	for i, d := range daemons {
		access, trouble := d.access(), cmp.Or(d.complaint, "no answer")
		switch {
		case d.state == "":
			access = Broken
		case access == Denied:
			inv.IsDenied = inv.IsDenied || i == 0 || d.isSystems()
		case access != Down:
		case d.isRunning && (!d.isSystems() || !hasOtherAddress):
			access, trouble = Broken, "dockerd runs but takes no connections"
		case d.isSystems() && hasOrphans:
			access, trouble = Broken, "dockerd is not running, but containers are"
		case d.hasJustMoved:
			inv.Doubt = cmp.Or(inv.Doubt, fmt.Sprintf("Docker has just stopped and may be restarting; it gets %.0f minutes", restartTime.Minutes()))
		}
		if access == Broken {
			inv.Doubt = noAnswer
		}
		if i == 0 {
			inv.Access = access
		}
		if i == 0 && access == Broken {
			inv.Trouble = trouble
		}
	}
}
