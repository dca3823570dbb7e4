package rollout

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/lists"
)

// A step is work on one host, which is connected.
type step func(*hostRollout, context.Context) error

// active returns the hosts that have not failed or been skipped.
func (r *rollout) active() []*hostRollout {
	return lists.Filter(r.hosts, func(h *hostRollout) bool { return h.err == nil })
}

// each runs do on these hosts. One that fails takes no further part.
func (r *rollout) each(ctx context.Context, some []*hostRollout, do step) {
	subset := make([]*hosts.Host, len(some))
	for i, h := range some {
		subset[i] = h.Host
	}
	r.pool.ForEach(subset, func(i int, _ *hosts.Host) error {
		h := some[i]
		h.err = h.connectAnd(ctx, do)
		return h.err
	})
}

func (h *hostRollout) connectAnd(ctx context.Context, do step) (err error) {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	h.conn, err = h.Connect(ctx)
	if err != nil {
		return err
	}
	return do(h, ctx)
}

func (r *rollout) waveSize() int {
	if r.BatchPercent > 0 {
		return max(len(r.hosts)*r.BatchPercent/100, 1)
	}
	return max(cmp.Or(r.Batch, len(r.hosts)), 1)
}

// inWaves runs do on one wave after another. A host whose launch lock is held goes to the last.
func (r *rollout) inWaves(ctx context.Context, waiting []*hostRollout, do step) {
	for len(waiting) > 0 {
		// A host that --cold has emptied is never left so.
		if waiting[0].hold == nil && r.tooManyFailed() {
			skip(waiting, gaveUp)
			return
		}
		size := min(r.waveSize(), len(waiting))
		wave := waiting[:size]
		waiting = slices.Clone(waiting[size:])
		for _, h := range wave {
			h.LimitLockWait(len(waiting) > 0 && h.hold == nil, 0)
		}
		r.each(ctx, wave, do)
		for _, h := range wave {
			if h.YieldsToLock(h.err) {
				h.err = nil
				h.Warn(hosts.LockWarning)
				waiting = append(waiting, h)
			}
		}
	}
}

func (r *rollout) tooManyFailed() bool {
	if r.MaxFailures == nil {
		return false
	}
	failed := lists.Filter(r.hosts, func(h *hostRollout) bool { return h.err != nil && hosts.StatusOf(h.err) != hosts.Skipped })
	return len(failed) > *r.MaxFailures
}

const gaveUp = "too many hosts had failed"

// mayGoOn ends the rollout if too many have failed. Hosts that have had a run stay as they are.
func (r *rollout) mayGoOn() bool {
	if r.tooManyFailed() {
		skip(lists.Filter(r.active(), func(h *hostRollout) bool { return !h.swapped }), gaveUp)
		return false
	}
	return len(r.active()) > 0
}

func skip(some []*hostRollout, why string) {
	for _, h := range some {
		h.err = hosts.Skip(errors.New(why))
	}
}
