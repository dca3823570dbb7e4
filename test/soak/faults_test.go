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
	loginsHang  faultKind = "logins hang"
	sshdDown    faultKind = "sshd is down"
	impostor    faultKind = "host key is another"
	dockerDown  faultKind = "dockerd is down"
	driverFails faultKind = "nvidia-smi fails"
	diskFull    faultKind = "disk is full"

	// This one is to go unseen.
	loginsEnded faultKind = "kept logins have ended, unheard"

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
	hostReboots    faultKind = "host reboots"
	diskFills      faultKind = "disk fills"
	tmpWiped       faultKind = "/var/tmp is wiped"
	helperKilled   faultKind = "helper is killed"
	keepersKilled  faultKind = "keepers of logins are killed"
)

const (
	// outageTail is how long a full disk or an absent dockerd outlasts the step's commands, so that the queues meet it too.
	outageTail = 3 * time.Second
	allHelpers = 0
)

var (
	standingFaults = []faultKind{
		hostSilent, loginsHang, sshdDown, impostor, dockerDown, driverFails, diskFull, cardLost, cardTaken, loginsEnded,
	}
	silences = []faultKind{hostSilent, loginsHang, linkLost}
	// All but linkLost, which takes most of a minute. Some come twice.
	quickFaults = append([]faultKind{
		clientKilled, clientKilled, interrupted, linkFlaps, laptopCloses, sshdRestarts, dockerRestarts, diskFills, diskFills,
		tmpWiped, tmpWiped, helperKilled, helperKilled, keepersKilled, hostReboots,
	}, standingFaults...)
)

type fault struct {
	kind faultKind
	host string
	card int
	disk string
	// victim is the helper that is killed, counted from the newest, or allHelpers.
	victim int
	// It strikes so long after the first command has printed so many lines: a time alone would mean another place on each machine.
	lines, lateMS int
}

func (f fault) is(kinds ...faultKind) bool { return slices.Contains(kinds, f.kind) }

func (f fault) hits(host string) bool {
	return f.is(keepersKilled) || f.host == host && !f.is(noFault, clientKilled, interrupted, loginsEnded)
}

func (f fault) String() string {
	text := string(f.kind)
	if !f.is(noFault, clientKilled, interrupted, keepersKilled) {
		text = f.host + ": " + text
	}
	switch {
	case f.is(cardLost, cardTaken):
		return fmt.Sprintf("%s (%d)", text, f.card)
	case f.is(diskFull):
		return text + " (" + f.disk + ")"
	case f.is(standingFaults...):
		return text
	case f.is(helperKilled) && f.victim == allHelpers:
		text += " (all)"
	case f.is(helperKilled):
		text += fmt.Sprintf(" (number %d from the newest)", f.victim)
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
	case loginsHang:
		h.HangLogins(t)
		return func() { h.Wake(t) }
	case hostReboots:
		h.reboot(t)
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
	case loginsEnded:
		h.Cut(t)
		h.Run(t, "root", "pkill -KILL -u alice,bob '^sshd' || :")
		h.Mend(t)
	case keepersKilled:
		for _, u := range w.users {
			for _, keeper := range u.Keepers() {
				_ = syscall.Kill(keeper, syscall.SIGKILL) // it may have had another login too
			}
		}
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
		return afterTail(func() { h.StartDocker(t) })
	case dockerRestarts:
		h.StopDocker(t)
		h.StartDocker(t)
	case diskFills:
		return h.FillDisk(t, f.disk)
	case diskFull:
		return afterTail(h.FillDisk(t, f.disk))
	case tmpWiped:
		if !w.mayHaveOrphan(h) {
			h.Run(t, "root", "rm -rf /var/tmp/* || :") // fails if a claim is back before its folder has gone
		}
	case helperKilled:
		h.killHelpers(t, f.victim)
		h.lastHelperKill = s.number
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

func afterTail(mend func()) func() {
	return func() {
		time.Sleep(outageTail)
		mend()
	}
}

// mayHaveOrphan reports whether a bare job may have outlived its supervisor, or is one of the released fleet's.
// Nobody would publish its claim again after a wipe, and the soak's jobs do not show on their cards.
func (w *world) mayHaveOrphan(h *host) bool {
	for _, r := range w.runs {
		mayBeAlone := r.step.number <= h.lastHelperKill || r.project == releasedProject
		if r.host == h && r.login != "carol" && !r.container && mayBeAlone && r.alive() {
			return true
		}
	}
	return false
}
