package fleet

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/straggler"
)

// rolloutGrace is longer than other commands': hosts that are compared before any swaps cannot end up with different images.
const rolloutGrace = 2 * time.Second

// needsEveryAnswer reports whether a failure or a figure of one host decides what the others may do.
func (r *rollout) needsEveryAnswer() bool {
	limitsCards := r.fleet.pool.Config.Limits.MaxGPUs > 0 && r.GPUs != 0
	return r.MaxFailures != nil || limitsCards || r.Cold || r.Repeat > 1 || r.DryRun
}

// rollAsReady swaps the hosts that have the image once the others have fallen silent, and each of those when it has caught up.
func (r *rollout) rollAsReady(ctx context.Context) (err error) {
	pulls := r.watchPulls()
	defer pulls.stop()
	prepare := func(b *berth, ctx context.Context) error {
		if err := b.survey(ctx); err != nil {
			return err
		}
		return pulls.getImage(ctx, b, 1)
	}
	isMoving := func() bool { return r.fleet.pool.IsAsking() || pulls.silence() < rolloutGrace }

	var swaps sync.WaitGroup
	defer swaps.Wait()
	var first []*berth // copies of those that went first, whose image all others must have
	r.asReady(ctx, prepare, isMoving, func(ready []*berth) {
		if err != nil && first == nil {
			r.skip(ready, imagesDiffer)
			return
		}
		if differ := r.checkSameImage(slices.Concat(first, ready)); differ != nil {
			r.skip(ready, imagesDiffer)
			err = cmp.Or(err, differ)
			return
		}
		if first == nil {
			for _, b := range ready {
				first = append(first, &berth{Host: &hosts.Host{Target: b.Target}, image: b.image})
			}
		}
		if r.waveSize() < len(r.berths) {
			r.inWaves(ctx, ready, (*berth).swap)
			return
		}
		// The first hosts' containers may not become ready before the straggler's has started.
		swaps.Go(func() { r.inWaves(ctx, ready, (*berth).swap) })
	})
	return err
}

// stopAll keeps a host that does not answer from holding up the waves behind it.
func (r *rollout) stopAll(ctx context.Context) {
	if r.needsEveryAnswer() || r.waveSize() >= len(r.berths) {
		r.inWaves(ctx, r.active(), (*berth).stop)
		return
	}
	r.asReady(ctx, (*berth).Ping, r.fleet.pool.IsAsking, func(ready []*berth) { r.inWaves(ctx, ready, (*berth).stop) })
}

// asReady runs prepare on every host, and calls proceed with those where it has
// succeeded: with all at once, unless some straggle while hold is false.
func (r *rollout) asReady(ctx context.Context, prepare func(*berth, context.Context) error, hold func() bool, proceed func([]*berth)) {
	var ready []*berth
	survey := hosts.NewSurvey(r.fleet.pool, func(i int, prepared berth, err error) {
		prepared.Host, prepared.err = r.fleet.pool.Hosts[i], err
		*r.berths[i] = prepared
		if err == nil {
			ready = append(ready, r.berths[i])
		}
	})
	defer survey.Close()
	places, before := make([]int, len(r.berths)), make([]berth, len(r.berths))
	for i, b := range r.berths {
		places[i], before[i] = i, *b
	}
	survey.Ask(ctx, places, func(ctx context.Context, i int, h *hosts.Host) (berth, error) {
		b := before[i]
		b.Host = h
		err := b.do(ctx, prepare)
		return b, err
	})
	for survey.HasStragglers() {
		ready = nil
		survey.AwaitBy(straggler.Policy{Enough: func() bool { return len(ready) > 0 }, Grace: rolloutGrace, Hold: hold})
		slices.SortFunc(ready, func(a, b *berth) int { return a.result.Rank - b.result.Rank })
		proceed(ready)
	}
}
