//go:build linux

package waiting

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/helper/admit"
	"github.com/fleet/fleet/internal/helper/claim"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/helper/runtime"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/placement"
)

// A step is what comes of one look at the queue.
type step int

const (
	keepWaiting step = iota
	awaitOther       // it waits for a job, and not for cards
	pause            // after a fault
	hasLeft          // its record says why
	hasCards
)

// awaitCards returns the job's claim, or nil if the job is not to start here.
func (j *Job) awaitCards(ctx context.Context, report func(job.Start)) *claim.Claim {
	defer j.waiter.Leave()
	for {
		held, next := j.look(ctx)
		if next == hasCards || next == hasLeft {
			return held
		}
		report(job.Start{Handle: j.spec.ID, Name: j.spec.Name, Waiting: j.reason})
		j.sleep(next)
	}
}

func (j *Job) sleep(why step) {
	began := time.Now()
	marksAt := began
	for {
		if time.Since(marksAt) >= markInterval {
			marksAt = time.Now()
			if why == awaitOther || j.folder.IsMarked(runtime.Stopped) || j.token.isNudged() {
				return
			}
		}
		if why == pause && time.Since(began) >= faultPause || why == keepWaiting && j.waiter.HasNews() {
			return
		}
		time.Sleep(admit.PollInterval)
	}
}

func (j *Job) look(ctx context.Context) (*claim.Claim, step) {
	_, err := os.ReadDir(string(j.folder))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, hasLeft // its folder was removed, so nobody could stop it
	case err != nil:
		j.block("its folder cannot be read")
		return nil, pause
	}
	if j.folder.IsMarked(runtime.Stopped) {
		return nil, j.cancel(ctx, "")
	}
	if j.token != nil && j.token.isDue() && j.token.peek(ctx) == taken {
		return nil, j.withdraw()
	}
	for _, condition := range []func(context.Context) step{j.awaitPredecessor, j.awaitLoad, j.awaitRoom} {
		if next := condition(ctx); next != hasCards {
			return nil, next
		}
	}
	since := j.waiter.Since()
	admission, err := j.waiter.Admit(ctx, j.request())
	switch {
	case err == nil:
		j.spec = admission.Jobs[0].Spec
		if next := j.takeToken(ctx); next != hasCards {
			admission.Release()
			j.waiter.Resume(since)
			return nil, next
		}
		return admission.Jobs[0].Claim, hasCards
	case protocol.KindOf(err) == protocol.NoRoom:
		j.noteReason(err.Error())
		return nil, keepWaiting
	}
	j.noteReason(err.Error())
	return nil, pause
}

func (j *Job) request() admit.Request {
	request := admit.Request{
		Spec: j.spec, Count: 1, IsNamed: true, Probe: j.probe, LockTimeout: faultPause,
		Ticket: placement.TicketOf(j.spec.ID, j.spec, 1),
		Next:   func(job.Assignment) (job.Spec, bool) { return j.spec, true },
	}
	request.Ticket.CollectsElsewhere = j.token != nil && j.spec.Queued.CollectsElsewhere
	return request
}

func (j *Job) block(reason string) {
	j.waiter.Block(j.request(), reason)
	j.noteReason(reason)
}

// cancel ends a job that has not started. Of one that waits on several hosts, only one keeps a record.
func (j *Job) cancel(ctx context.Context, note string) step {
	j.waiter.Leave()
	if j.token != nil {
		switch j.token.take(ctx) {
		case taken:
			return j.withdraw()
		case mine:
			defer j.token.retire(ctx)
		}
	}
	if !j.folder.IsMarked(runtime.Stopped) {
		_ = j.folder.SetMark(runtime.Stopped, 0) // else it is lost, and so a failure
	}
	j.endUnstarted(job.Exit{Stopped: true, Lost: true, Time: time.Now()}, note)
	return hasLeft
}

// withdraw leaves the job to another host.
func (j *Job) withdraw() step {
	j.folder.Remove()
	return hasLeft
}

// awaitLoad returns hasCards unless the host is past the job's limits.
func (j *Job) awaitLoad(ctx context.Context) step {
	if j.spec.Queued == nil {
		return hasCards
	}
	overload := j.waiter.Overload(ctx, j.request(), gpuprobe.Limits{CPU: j.spec.Queued.CPULimit, Memory: j.spec.Queued.MemoryLimit})
	if overload == "" {
		return hasCards
	}
	j.noteReason(overload)
	return pause
}

// awaitRoom returns hasCards once a job that waits on several hosts is to claim cards on this one.
// It takes the token only with the claim in hand, or a host that cannot write one would strand it.
// But no low job yields to a mere candidate.
func (j *Job) awaitRoom(ctx context.Context) step {
	if j.token == nil {
		return hasCards
	}
	if j.token.isSilent && j.token.peek(ctx) == unheard {
		return j.awaitKeeper()
	}
	plan, err := j.waiter.Look(ctx, j.request())
	switch {
	case err != nil:
		j.noteReason(err.Error())
		return pause
	case plan.Room == 0:
		j.noteReason(plan.Shortfall)
		return keepWaiting
	case plan.RoomNow == 0:
		return j.takeToken(ctx)
	}
	return hasCards
}

// takeToken returns hasCards if no other host can start the job.
func (j *Job) takeToken(ctx context.Context) step {
	if j.token == nil {
		return hasCards
	}
	switch j.token.take(ctx) {
	case taken:
		return j.withdraw()
	case mine:
		won := j.token
		j.retiring.Go(func() { won.retire(ctx) })
		j.token = nil
		j.settleHere()
		return hasCards
	}
	j.token.isSilent = true
	return j.awaitKeeper()
}

// settleHere keeps the job's next record from telling of other hosts.
func (j *Job) settleHere() {
	queued := *j.spec.Queued
	queued.Token = nil
	if queued.After != nil {
		queued.After = new(*queued.After)
		queued.After.Queues = 0
	}
	j.spec.Queued = &queued
}

func (j *Job) awaitKeeper() step {
	j.block("no answer from " + j.token.keeperName() + ", which decides where it starts")
	return pause
}
