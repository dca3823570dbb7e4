package hosts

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

// Watched is what a live view knows of one host.
type Watched struct {
	Latest Result[gpuprobe.Snapshot]
	Good   gpuprobe.Snapshot // the last that came through
	Seen   time.Time         // when that was; zero if none has
}

// Update takes in a new probe.
func (w *Watched) Update(probe Result[gpuprobe.Snapshot]) {
	w.Latest = probe
	if probe.Err == nil {
		w.Good = probe.Value
		w.Seen = time.Now()
	}
}

// FirstLook probes every host for a view that Watch goes on to fill: it returns
// soon after most hosts have answered, with the stragglers Skipped.
func (p *Pool) FirstLook(ctx context.Context, options ProbeOptions) []Result[gpuprobe.Snapshot] {
	snapshots := make([]Result[gpuprobe.Snapshot], len(p.Hosts))
	indexes := make([]int, len(p.Hosts))
	for i, h := range p.Hosts {
		snapshots[i] = Result[gpuprobe.Snapshot]{Host: h.Target.Name, Status: Skipped, Err: errors.New("no answer yet")}
		indexes[i] = i
	}
	anyAnswered := false
	survey := NewSurvey(p, func(i int, snapshot gpuprobe.Snapshot, err error) {
		snapshots[i] = ResultOf(ctx, p.Hosts[i], snapshot, err)
		anyAnswered = anyAnswered || err == nil
	})
	defer survey.Close()
	survey.Ask(ctx, indexes, func(ctx context.Context, _ int, h *Host) (gpuprobe.Snapshot, error) {
		if _, err := h.Connect(ctx); err != nil {
			return gpuprobe.Snapshot{}, err
		}
		return h.Probe(ctx, options)
	})
	survey.Await(func() bool { return anyAnswered })
	return snapshots
}

// Watch probes every host again and again until ctx ends, on connections that
// stay open, and connects again to a host that drops. Each host goes at its own
// pace, and show is called from many goroutines.
func (p *Pool) Watch(ctx context.Context, interval time.Duration, options ProbeOptions, show func(Result[gpuprobe.Snapshot])) {
	p.WatchAndAsk(ctx, interval, options, show, func(int, gpuprobe.Snapshot) {})
}

// WatchAndAsk is Watch, and calls ask after each probe that went well, with the host's index in p.Hosts.
// ask has that host and its connection to itself: the next probe waits for it.
func (p *Pool) WatchAndAsk(
	ctx context.Context, interval time.Duration, options ProbeOptions,
	show func(Result[gpuprobe.Snapshot]), ask func(i int, snapshot gpuprobe.Snapshot),
) {
	slots := newSlots(p.Options.Parallel, p.silent)
	p.ForEachLimit(p.Hosts, len(p.Hosts), func(i int, h *Host) error {
		var before gpuprobe.Snapshot
		for {
			giveBack := h.borrowSlot(slots)
			snapshot, hung, err := h.probeOnce(ctx, options)
			giveBack()
			snapshot = snapshot.After(before)
			before = snapshot
			if ctx.Err() != nil {
				return nil
			}
			show(ResultOf(ctx, h, snapshot, err))
			if err == nil && !hung {
				giveBack := h.borrowSlot(slots)
				ask(i, snapshot)
				giveBack()
			}
			pause := interval
			switch {
			case remote.FailedStage(err) == remote.StageSession:
				h.Disconnect()
				pause = max(pause, hungLoginPause)
			case remote.IsUnreachable(err):
				h.Disconnect()
			case hung:
				pause = max(pause, hungPause)
			default:
				pause = max(pause, h.Backend.Capabilities().PollInterval)
			}
			if clock.Sleep(ctx, pause) != nil {
				return nil
			}
		}
	})
}

// borrowSlot has the host work in one of slots, in place of the one that it holds for its whole fan-out.
func (h *Host) borrowSlot(slots *slots) (giveBack func()) {
	own := h.slot
	h.slot = slots.take()
	return func() {
		h.slot.release()
		h.slot = own
	}
}

func (h *Host) probeOnce(ctx context.Context, options ProbeOptions) (_ gpuprobe.Snapshot, hung bool, err error) {
	if _, err := h.Connect(ctx); err != nil {
		return gpuprobe.Snapshot{}, false, err
	}
	h.dialTime = 0
	began := time.Now()
	snapshot, err := h.Probe(ctx, options)
	hung = time.Since(began) >= h.Pool.Options.SSH.Timeout
	if hung && err == nil {
		// A link that is cut in the middle of a probe seems to be a hung host at first.
		if err := h.Ping(ctx); err != nil {
			return snapshot, true, &remote.UnreachableError{Err: err}
		}
	}
	return snapshot, hung, err
}
