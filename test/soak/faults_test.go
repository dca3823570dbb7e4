//go:build linux

package soak_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/fleet/fleet/test/lab"
)

type faultKind string

const (
	noFault faultKind = ""

	// These are there before the commands start, and until they have ended.
	hostSilent  faultKind = "link is down"
	sshdDown    faultKind = "sshd is down"
	impostor    faultKind = "host key is another"
	dockerDown  faultKind = "dockerd is down"
	driverFails faultKind = "nvidia-smi fails"

	// These change a free card until the next of them on that host.
	cardLost  faultKind = "card falls off the bus"
	cardTaken faultKind = "colleague takes a card"

	// These strike while the commands run.
	clientKilled   faultKind = "client is killed"
	interrupted    faultKind = "Ctrl-C"
	linkFlaps      faultKind = "link is cut for a moment"
	linkLost       faultKind = "link is cut until fleet gives up"
	laptopCloses   faultKind = "link is cut and client killed"
	sshdRestarts   faultKind = "sshd restarts"
	dockerRestarts faultKind = "dockerd restarts"
	diskFills      faultKind = "disk fills"
)

var (
	standingFaults = []faultKind{hostSilent, sshdDown, impostor, dockerDown, driverFails, cardLost, cardTaken}
	// All but linkLost, which takes most of a minute. Some come twice.
	quickFaults = append([]faultKind{
		clientKilled, clientKilled, interrupted, linkFlaps, laptopCloses, sshdRestarts, dockerRestarts, diskFills, diskFills,
	}, standingFaults...)
)

type fault struct {
	kind faultKind
	host string
	card int
	disk string
	// It strikes so long after the first command has printed so many lines: a time alone would mean another place on each machine.
	lines, lateMS int
}

func (f fault) is(kinds ...faultKind) bool { return slices.Contains(kinds, f.kind) }

func (f fault) hits(host string) bool {
	return f.host == host && !f.is(noFault, clientKilled, interrupted)
}

func (f fault) String() string {
	text := string(f.kind)
	if f.hits(f.host) {
		text = f.host + ": " + text
	}
	switch {
	case f.is(cardLost, cardTaken):
		return fmt.Sprintf("%s (%d)", text, f.card)
	case f.is(standingFaults...):
		return text
	case f.is(diskFills):
		text += " (" + f.disk + ")"
	}
	return fmt.Sprintf("%s, %d ms after line %d", text, f.lateMS, f.lines)
}

// strike brings the fault about. What it returns is called once the step's commands have ended.
func (w *world) strike(s *step, clients []*client) (mend func()) {
	t, f, h := w.t, s.fault, w.hosts[s.fault.host]
	switch f.kind {
	case hostSilent, linkLost:
		h.Cut(t)
		return func() { h.Mend(t) }
	case linkFlaps:
		h.Cut(t)
		time.Sleep(500 * time.Millisecond)
		h.Mend(t)
	case laptopCloses:
		h.Cut(t)
		for _, c := range clients {
			c.end(syscall.SIGKILL)
		}
		return func() { h.Mend(t) }
	case clientKilled:
		clients[0].end(syscall.SIGKILL)
	case interrupted:
		clients[0].end(os.Interrupt)
	case sshdDown:
		h.StopSSHD(t)
		return func() { h.StartSSHD(t) }
	case sshdRestarts:
		h.StopSSHD(t)
		h.StartSSHD(t)
	case impostor:
		h.StopSSHD(t)
		before := len(h.SSHLog(t))
		h.StartSSHD(t, "-h", impostorsKey)
		return func() {
			h.StopSSHD(t)
			if log := h.SSHLog(t)[before:]; strings.Contains(log, "Accepted ") {
				w.broken(6, "%s was logged in to although its key had changed:\n%s", h.Name, log)
			}
			h.StartSSHD(t)
		}
	case dockerDown:
		h.StopDocker(t)
		return func() { h.StartDocker(t) }
	case dockerRestarts:
		h.StopDocker(t)
		h.StartDocker(t)
	case diskFills:
		return h.FillDisk(t, f.disk)
	case driverFails:
		return h.failDriver(t)
	case cardLost:
		h.withhold(t, f.card, "nobody, and cannot be read", func() func() {
			h.SetCard(t, f.card, func(card *lab.Card) { card.Lost = true })
			return func() { h.SetCard(t, f.card, func(card *lab.Card) { card.Lost = false }) }
		})
	case cardTaken:
		h.withhold(t, f.card, "a colleague's process", func() func() { return h.StartProcess(t, "carol", f.card, "python", 4000) })
	}
	return func() {}
}
