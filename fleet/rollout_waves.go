package fleet

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/fleet/fleet/internal/hosts"
)

func (r *rollout) active() []*berth {
	return filter(r.berths, func(b *berth) bool { return b.err == nil })
}

// each connects to berths and runs step there. A host that fails takes no further part.
func (r *rollout) each(ctx context.Context, berths []*berth, step func(*berth, context.Context) error) {
	subset := make([]*hosts.Host, len(berths))
	for i, b := range berths {
		subset[i] = b.Host
	}
	r.fleet.pool.ForEach(subset, func(i int, _ *hosts.Host) error {
		b := berths[i]
		b.err = b.do(ctx, step)
		return b.err
	})
}

func (b *berth) do(ctx context.Context, step func(*berth, context.Context) error) (err error) {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	b.session, err = b.Connect(ctx)
	if err != nil {
		return err
	}
	return step(b, ctx)
}

func (r *rollout) waveSize() int {
	if r.BatchPercent > 0 {
		return max(len(r.berths)*r.BatchPercent/100, 1)
	}
	return max(cmp.Or(r.Batch, len(r.berths)), 1)
}

// inWaves runs step on one wave after another. A host whose launch lock is held goes to the last.
func (r *rollout) inWaves(ctx context.Context, waiting []*berth, step func(*berth, context.Context) error) {
	for len(waiting) > 0 {
		// A host that --cold has emptied is never left so.
		if waiting[0].hold == nil && r.tooManyFailed() {
			r.skip(waiting, gaveUp)
			return
		}
		size := min(r.waveSize(), len(waiting))
		wave := waiting[:size]
		waiting = slices.Clone(waiting[size:])
		for _, b := range wave {
			b.LimitLockWait(len(waiting) > 0 && b.hold == nil, 0)
		}
		r.each(ctx, wave, step)
		for _, b := range wave {
			if b.YieldsToLock(b.err) {
				b.err = nil
				b.Warn(hosts.LockWarning)
				waiting = append(waiting, b)
			}
		}
	}
}

func (r *rollout) tooManyFailed() bool {
	if r.MaxFailures == nil {
		return false
	}
	failed := filter(r.berths, func(b *berth) bool { return b.err != nil && hosts.StatusOf(b.err) != Skipped })
	return len(failed) > *r.MaxFailures
}

const gaveUp = "too many hosts had failed"

// mayGoOn ends the rollout if too many have failed. Hosts that have had a run stay as they are.
func (r *rollout) mayGoOn() bool {
	if r.tooManyFailed() {
		r.skip(filter(r.active(), func(b *berth) bool { return !b.swapped }), gaveUp)
		return false
	}
	return len(r.active()) > 0
}

func (r *rollout) skip(berths []*berth, why string) {
	for _, b := range berths {
		b.err = hosts.Skip(errors.New(why))
	}
}
