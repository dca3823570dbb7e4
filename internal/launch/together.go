package launch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/clock"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/lists"
	"github.com/fleet/fleet/remote"
)

// startAllOrNone takes the chosen hosts through each step together.
func (p *pipeline) startAllOrNone(ctx context.Context, chosen []*hostLaunch, hasAlternative bool) verdict {
	planned := make([][]job.Job, len(chosen))
	plan := func(h *hostLaunch) (err error) {
		planned[h.member], err = h.plannedJobs(ctx)
		return err
	}
	if !p.link(ctx, chosen) || !p.each(chosen, plan) {
		return p.settleTogether(chosen)
	}
	if p.DryRun {
		for i, h := range chosen {
			h.jobs, h.wasTold = planned[i], true
		}
		return finished
	}
	began := time.Now()
	if !p.each(chosen, func(h *hostLaunch) error { return h.prepare(ctx) }) {
		return p.settleTogether(chosen)
	}
	for _, h := range chosen {
		h.LimitLockWait(hasAlternative, time.Since(began))
	}
	if !p.claimInOrder(ctx, chosen) {
		p.each(p.where((*hostLaunch).isReserved), func(h *hostLaunch) error {
			h.release(ctx)
			return nil
		})
		return p.settleTogether(chosen)
	}
	if p.each(chosen, func(h *hostLaunch) error { return h.start(ctx) }) {
		return finished
	}
	if !slices.ContainsFunc(chosen, func(h *hostLaunch) bool { return !h.mayDoElsewhere() }) {
		// Nothing has run, so nothing would be repeated on other hosts.
		for _, h := range chosen {
			h.jobs, h.wasTold = nil, false
		}
		return p.settleTogether(chosen)
	}
	p.hasFailed = true
	p.each(chosen, func(h *hostLaunch) error { return h.rollBack(ctx) })
	p.noteOthersFailure(chosen)
	return finished
}

func (p *pipeline) link(ctx context.Context, chosen []*hostLaunch) bool {
	if p.Group == nil {
		return true
	}
	members := make([]Member, len(chosen))
	for i, h := range chosen {
		members[i] = Member{Host: h.Host, Person: h.person(), Snapshot: h.snapshot, NeedsDocker: h.needsDocker()}
	}
	for i, err := range p.Group.Link(ctx, members) {
		chosen[i].err = err
	}
	return !slices.ContainsFunc(chosen, (*hostLaunch).hasError)
}

// claimInOrder claims on the hosts in an order that all clients agree on, and never waits for cards
// while it holds some. So of two launches that want the same hosts, one gets them all. The first
// hosts go one by one, which is where rivals meet, and the later ones in ever larger steps.
func (p *pipeline) claimInOrder(ctx context.Context, chosen []*hostLaunch) bool {
	byMachine := func(a, b *hostLaunch) int { return strings.Compare(a.snapshot.Machine, b.snapshot.Machine) }
	ordered := slices.SortedStableFunc(slices.Values(chosen), byMachine)
	claim := func(h *hostLaunch) error {
		if err := h.claim(ctx); err != nil {
			return err
		}
		return ctx.Err()
	}
	for done := 0; done < len(ordered); {
		next := min(done+max(done/2, 1), len(ordered))
		if !p.each(ordered[done:next], claim) {
			return false
		}
		done = next
	}
	return true
}

func (p *pipeline) settleTogether(chosen []*hostLaunch) verdict {
	next := p.settle(chosen)
	if p.hasFailed {
		p.noteOthersFailure(chosen)
	}
	return next
}

var errOtherRank = hosts.Skip(errors.New("another rank could not start"))

func (p *pipeline) noteOthersFailure(chosen []*hostLaunch) {
	for _, h := range chosen {
		if p.Group != nil && h.err == nil {
			h.err = errOtherRank
		}
	}
}

// rollBack stops the jobs that have started, or may have, when others did not.
func (h *hostLaunch) rollBack(ctx context.Context) error {
	live := lists.Filter(h.jobs, func(j job.Job) bool { return !j.State.Ended() })
	if len(live) == 0 {
		return nil
	}
	ctx, cancel := clock.CleanupContext(ctx)
	defer cancel()
	h.Step("stop", "")
	if remote.IsUnreachable(h.err) {
		h.dropConnection()
	}
	conn, err := h.Connect(ctx)
	if err == nil {
		err = h.Backend.Stop(ctx, conn, live, 0)
	}
	for i, j := range h.jobs {
		switch {
		case j.State.Ended():
		case err != nil:
			h.jobs[i].State = job.Unknown
			h.Warn(fmt.Sprintf("%s may be running; 'fleet on %s stop %[1]s' ends it", j.Name, h.Target.Name))
		default:
			h.jobs[i].State = job.Stopped
		}
	}
	if err == nil && h.pipeline.Group == nil {
		h.Warn("--total starts all or none, so the jobs that had started here were stopped again")
	}
	return err
}
