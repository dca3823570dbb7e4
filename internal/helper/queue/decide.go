//go:build linux

package queue

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/spool"
)

// A situation is what the worker knows before it asks for cards.
type situation struct {
	slots int // the most tasks at a time
	busy  int // tasks that take a slot
	// fault is what keeps this host from starting any task, or "".
	fault string
	// wasBusy says that a task took a slot at the end of the last turn.
	wasBusy bool
}

// A turn is what the worker is to try.
type turn struct {
	starts       int // at most
	checksLimits bool
	// reason is why tasks wait if that many start.
	reason string
}

// decide plans a turn in which tasks wait.
func decide(now situation) turn {
	switch {
	case now.fault != "":
		return turn{reason: now.fault}
	case now.slots == 0:
		return turn{reason: spool.WaitingForGPU}
	}
	return turn{
		starts:       max(now.slots-now.busy, 0),
		checksLimits: now.busy == 0 && !now.wasBusy, // the batch's own load must not keep it from the host
		reason:       spool.WaitingForSlot,
	}
}

// A wait is why tasks are left waiting, and how long until the next turn unless the worker is woken.
type wait struct {
	reason string // "" if none waits
	pause  time.Duration
}

// watchesQueue reports whether a change of claims or tickets cuts the pause short. After a fault it does not.
func (w wait) watchesQueue() bool {
	return w.pause == turnPause && w.reason != "" && !w.isBlocked()
}

// isBlocked reports whether the tasks would not start even on a card that is free.
func (w wait) isBlocked() bool { return spool.Status{Waiting: w.reason}.IsBlocked() }

const (
	turnPause = 2 * time.Second
	lockPause = 200 * time.Millisecond
	// After a probe that took slowProbe comes hungPause, since calls of nvidia-smi that hang would pile up.
	slowProbe = 9 * time.Second
	hungPause = 30 * time.Second
)

func pauseAfterProbe(took time.Duration) time.Duration {
	if took >= slowProbe {
		return hungPause
	}
	return turnPause
}

// An admissionResult is what came of asking for cards.
type admissionResult struct {
	plan            turn
	asked, admitted int
	snapshot        gpuprobe.Snapshot
	err             error
	took            time.Duration
	// inQueue is why the tasks wait, if that is more than a lack of free cards.
	inQueue string
}

// afterAdmission tells a host's faults from cards that are only busy.
func afterAdmission(r admissionResult) wait {
	kind := protocol.KindOf(r.err)
	isUnread := func(gpu gpuprobe.GPU) bool { return gpu.State == gpuprobe.Unknown }
	switch {
	case r.admitted == r.plan.starts:
		return wait{reason: r.plan.reason, pause: turnPause}
	case r.err == nil && r.admitted == r.asked:
		return wait{reason: r.plan.reason} // the queue may have more than was read of it
	case kind == protocol.Locked:
		return wait{reason: spool.WaitingForLock, pause: lockPause}
	}
	result := wait{reason: cmp.Or(r.inQueue, spool.WaitingForGPU), pause: pauseAfterProbe(r.took)}
	switch {
	case r.err != nil && kind != protocol.NoRoom:
		result.reason = hostFault(r.err)
	case r.snapshot.Docker != nil && slices.ContainsFunc(r.snapshot.GPUs, isUnread):
		result.reason += ", as far as can be seen: " + firstLine(r.snapshot.Docker.Error())
	}
	return result
}

// hostFault returns the reason for which tasks wait after err; "" for nil.
func hostFault(err error) string {
	if err == nil {
		return ""
	}
	return spool.WaitingForHost + hint.OneLine(err)
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return line
}

// An ending is what decides whether a task that has ended runs again.
type ending struct {
	entry     spool.Entry
	exit      job.Exit
	retries   int // that the batch allows
	here      spool.Location
	cancelled bool
	diskFull  bool

	hasCheckpoint bool
	isCrowded     bool // it has run out of memory in a share that fleet chose
}

// lines returns what the entry's record is to say.
func (e ending) lines() string {
	state := spool.StateOf(e.exit)
	remarks := spool.Remarks{Outgrown: e.exit.Outgrown, Strayed: e.exit.Strayed, HasCheckpoint: e.hasCheckpoint}
	next := e.entry
	next.Seq++
	follows := e.exit.Next(e.retries - e.entry.Retries)
	hasFailed := state == spool.Failed || state == spool.Lost
	switch {
	case e.cancelled, e.exit.Strayed:
		return spool.EndLine(e.exit, remarks)
	case follows == job.Requeue:
		remarks.Yielded = true
	case hasFailed && e.isCrowded:
		remarks.Crowded = true
	case hasFailed && e.diskFull:
		remarks.DiskWasFull = true
		return spool.EndLine(e.exit, remarks) // a client moves it to where there is room
	case follows == job.Retry:
		next.Retries++
	default:
		return spool.EndLine(e.exit, remarks)
	}
	return spool.EndLine(e.exit, remarks) + spool.SentLine(spool.Transfer{Entry: next, To: e.here})
}
