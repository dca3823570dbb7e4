package rollout

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/straggler"
)

// grace is longer than other commands': hosts that are compared before any swaps cannot end up with different images.
const grace = 2 * time.Second

// needsEveryAnswer reports whether a failure or a figure of one host decides what the others may do.
func (r *rollout) needsEveryAnswer() bool {
	limitsCards := r.pool.Config.Limits.MaxGPUs > 0 && r.GPUs != 0
	return r.MaxFailures != nil || limitsCards || r.Cold || r.Repeat > 1 || r.DryRun
}

// replaceAsReady swaps the hosts that have the image once the others have fallen silent, and each of those when it has caught up.
func (r *rollout) replaceAsReady(ctx context.Context) (err error) {
	pulls := r.watchPulls()
	defer pulls.stop()
	prepare := func(h *hostRollout, ctx context.Context) error {
		if err := h.plan(ctx); err != nil {
			return err
		}
		return pulls.getImage(ctx, h, 1)
	}
	isMoving := func() bool { return r.pool.IsAsking() || pulls.silence() < grace }

	var swaps sync.WaitGroup
	defer swaps.Wait()
	var first []hostImage // of the hosts that went first, which all others must have too
	r.asReady(ctx, prepare, isMoving, func(ready []*hostRollout) {
		if err != nil && first == nil {
			skip(ready, imagesDiffer)
			return
		}
		if differ := r.checkSameImage(slices.Concat(first, imagesOf(ready))); differ != nil {
			skip(ready, imagesDiffer)
			err = cmp.Or(err, differ)
			return
		}
		if first == nil {
			first = imagesOf(ready)
		}
		if r.waveSize() < len(r.hosts) {
			r.inWaves(ctx, ready, (*hostRollout).swap)
			return
		}
		// The first hosts' containers may not become ready before the straggler's has started.
		swaps.Go(func() { r.inWaves(ctx, ready, (*hostRollout).swap) })
	})
	return err
}

// stopAll keeps a host that does not answer from holding up the waves behind it.
func (r *rollout) stopAll(ctx context.Context) {
	if r.needsEveryAnswer() || r.waveSize() >= len(r.hosts) {
		r.inWaves(ctx, r.active(), (*hostRollout).stop)
		return
	}
	r.asReady(ctx, (*hostRollout).Ping, r.pool.IsAsking, func(ready []*hostRollout) { r.inWaves(ctx, ready, (*hostRollout).stop) })
}

// asReady runs prepare on every host, and calls proceed with those where it has
// succeeded: with all at once, unless some straggle while keepWaiting is false.
func (r *rollout) asReady(ctx context.Context, prepare step, keepWaiting func() bool, proceed func([]*hostRollout)) {
	var ready []*hostRollout
	survey := r.survey(ctx, prepare, func(h *hostRollout) { ready = append(ready, h) })
	defer survey.Close()
	for survey.HasStragglers() {
		ready = nil
		survey.AwaitBy(straggler.Policy{Enough: func() bool { return len(ready) > 0 }, Grace: grace, Hold: keepWaiting})
		slices.SortFunc(ready, func(a, b *hostRollout) int { return cmp.Compare(a.outcome.Index, b.outcome.Index) })
		proceed(ready)
	}
}

// survey starts do on every host that still takes part. onSuccess is called as the answers are taken.
func (r *rollout) survey(ctx context.Context, do step, onSuccess func(*hostRollout)) *hosts.Survey[hostRollout] {
	survey := hosts.NewSurvey(r.pool, func(i int, answered hostRollout, err error) {
		answered.Host = r.pool.Hosts[i]
		answered.err = err
		*r.hosts[i] = answered
		if err == nil {
			onSuccess(r.hosts[i])
		}
	})
	// Each host works on a copy, since others go on meanwhile.
	var indexes []int
	copies := make([]hostRollout, len(r.hosts))
	for _, h := range r.active() {
		indexes = append(indexes, h.outcome.Index)
		copies[h.outcome.Index] = *h
	}
	survey.Ask(ctx, indexes, func(ctx context.Context, i int, host *hosts.Host) (hostRollout, error) {
		h := copies[i]
		h.Host = host
		err := h.connectAnd(ctx, do)
		return h, err
	})
	return survey
}
