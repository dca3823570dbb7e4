package fleet

import (
	"context"
	"errors"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/clock"
	"github.com/fleet/fleet/remote"
)

// hungPause keeps calls of a hung nvidia-smi, which nothing can end, from piling up.
const hungPause = time.Minute

// hungLoginPause does the same for shells, on a host that logs in and then hangs.
const hungLoginPause = 20 * time.Second

// clusterPause spares a Slurm controller, which all its users share.
const clusterPause = 30 * time.Second

// FirstLook is Availability for a view that Watch goes on to fill: it returns
// soon after most hosts have answered, with the stragglers Skipped.
func (f *Fleet) FirstLook(ctx context.Context, options ProbeOptions) []Result[gpuprobe.Snapshot] {
	looks := make([]Result[gpuprobe.Snapshot], len(f.hosts))
	places := make([]int, len(f.hosts))
	for i, h := range f.hosts {
		looks[i] = Result[gpuprobe.Snapshot]{Host: h.target.Name, Status: Skipped, Err: errors.New("no answer yet")}
		places[i] = i
	}
	anyAnswered := false
	hosts := newSurvey(f, func(i int, snapshot gpuprobe.Snapshot, err error) {
		looks[i] = resultOf(ctx, f.hosts[i], snapshot, err)
		anyAnswered = anyAnswered || err == nil
	})
	defer hosts.close()
	hosts.ask(ctx, places, func(ctx context.Context, _ int, h *host) (gpuprobe.Snapshot, error) {
		return h.connectAndProbe(ctx, options)
	})
	hosts.await(func() bool { return anyAnswered })
	return looks
}

// Watch looks at every host again and again until ctx ends, on connections that
// stay open, and connects again to a host that drops. Each host goes at its own
// pace, and show is called from many goroutines.
func (f *Fleet) Watch(ctx context.Context, interval time.Duration, options ProbeOptions, show func(Result[gpuprobe.Snapshot])) {
	turns := make(chan struct{}, f.options.Parallel)
	f.forHosts(len(f.hosts), func(_ int, h *host) error {
		for {
			turns <- struct{}{}
			snapshot, hung, err := h.look(ctx, options)
			if <-turns; ctx.Err() != nil {
				return nil
			}
			show(resultOf(ctx, h, snapshot, err))
			pause := interval
			if remote.FailedStage(err) == remote.StageSession {
				h.disconnect()
				pause = max(pause, hungLoginPause)
			} else if remote.IsUnreachable(err) {
				h.disconnect()
			} else if hung {
				pause = max(pause, hungPause)
			} else if h.config.Scheduler != "" {
				pause = max(pause, clusterPause)
			}
			if clock.Sleep(ctx, pause) != nil {
				return nil
			}
		}
	})
}

func (h *host) look(ctx context.Context, options ProbeOptions) (_ gpuprobe.Snapshot, hung bool, err error) {
	if _, err := h.connect(ctx); err != nil {
		return gpuprobe.Snapshot{}, false, err
	}
	h.dialTime = 0
	began := time.Now()
	snapshot, err := h.probe(ctx, options)
	hung = time.Since(began) >= h.fleet.options.SSH.Timeout
	if hung && err == nil {
		// A link that is cut in the middle of a look seems to be a hung host at first.
		if err := h.ping(ctx); err != nil {
			return snapshot, true, &remote.UnreachableError{Err: err}
		}
	}
	return snapshot, hung, err
}
