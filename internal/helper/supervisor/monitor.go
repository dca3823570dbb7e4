//go:build linux

package supervisor

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/helper/admit"
	"github.com/fleet/fleet/internal/helper/runtime"
	"github.com/fleet/fleet/internal/helper/sharedfile"
	"github.com/fleet/fleet/internal/helper/ticket"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/placement"
)

const (
	// The pause between two samples doubles from the first to the last of a pair: for the ledger alone,
	firstSample, routineSample = 5 * time.Second, 30 * time.Second
	// and for a job that may have to yield, must keep to its share, or must not be idle.
	firstCloseSample, closeSample = time.Second, 5 * time.Second
	// startUp is how long any job is sampled as closely, since it is then that it turns to its cards, or to others.
	startUp = 2 * time.Minute
	// hungPause follows a sample that took as long, since calls of nvidia-smi that hang would pile up.
	slowSample, hungPause = 9 * time.Second, 5 * time.Minute

	ticketInterval = 100 * time.Millisecond
)

// sample looks at the host's cards until the job ends. It acts only on what two samples in a row show.
func (j *Job) sample(ctx context.Context) {
	pause := firstSample
	if needsCloseSamples(j.spec) {
		pause = firstCloseSample
	}
	var (
		before    gpuprobe.Snapshot
		whyBefore runtime.Reason
		idle      = idleTimer{limit: j.spec.IdleLimit()}
	)
	for last := time.Now(); !j.endsWithin(pause); last = time.Now() {
		began := time.Now()
		snapshot, err := j.probe(ctx, last, whyBefore != "")
		if err == nil && len(snapshot.GPUs) == 0 && !j.hasCards() {
			return
		}
		snapshot = snapshot.After(before)
		cards := snapshot.HeldBy(j.spec.ID) // none, if the probe has failed
		j.noteSample(cards, last)

		why := reasonToEnd(snapshot, j.spec)
		switch {
		case why == runtime.Yielded && why == whyBefore:
			j.yield(ctx)
			return
		case why != "" && why == whyBefore:
			j.stop(ctx, why, job.ShortGrace)
			return
		case j.hasBeenIdleTooLong(ctx, &idle, cards):
			j.stop(ctx, runtime.Idle, job.DefaultGrace)
			return
		case why != "":
			pause = firstCloseSample
		case time.Since(began) >= slowSample:
			pause = hungPause
		default:
			pause = min(2*pause, longestPause(j.spec, time.Since(j.started), len(snapshot.Strays[j.spec.ID]) > 0))
		}
		before, whyBefore = snapshot, why
	}
}

func needsCloseSamples(spec job.Spec) bool {
	mayBeStopped := spec.Priority == job.Low || spec.Needs.ShareMiB > 0 || spec.IdleTimeout > 0
	return len(spec.Assigned.GPUUUIDs) > 0 && (mayBeStopped || spec.IsMeasured)
}

// longestPause is short too while the job is looking at another card, which may be how it begins to compute there.
func longestPause(spec job.Spec, ran time.Duration, isLooking bool) time.Duration {
	if needsCloseSamples(spec) || ran < startUp || isLooking {
		return closeSample
	}
	return routineSample
}

// reasonToEnd returns why a job is in the way of others, or "".
func reasonToEnd(snapshot gpuprobe.Snapshot, spec job.Spec) runtime.Reason {
	hasOutsider := func(gpu gpuprobe.GPU) bool {
		return gpu.HasOutsider && slices.Contains(spec.Assigned.GPUUUIDs, gpu.UUID)
	}
	switch {
	case spec.IsHold:
		return ""
	case hasStrayed(snapshot, spec.ID):
		return runtime.Strayed
	case placement.Outgrown(snapshot, spec.ID):
		return runtime.Outgrown
	case spec.Priority == job.Low && slices.ContainsFunc(snapshot.GPUs, hasOutsider):
		return runtime.Yielded
	}
	return ""
}

// cardlessSample is the latest sample for a job without cards. A batch may have a hundred of those in one process, and they share it.
var cardlessSample struct {
	sync.Mutex
	began    time.Time
	snapshot gpuprobe.Snapshot
	err      error
}

// probe returns a sample that is newer than the job's last.
func (j *Job) probe(ctx context.Context, last time.Time, mustBeFresh bool) (gpuprobe.Snapshot, error) {
	options := gpuprobe.Options{RemoteDir: j.dirs.Remote, Scope: gpuprobe.Processes}
	if j.hasCards() || mustBeFresh {
		return gpuprobe.Probe(ctx, admit.ThisHost{}, options)
	}
	shared := &cardlessSample
	shared.Lock()
	defer shared.Unlock()
	if !shared.began.After(last) {
		shared.began = time.Now()
		shared.snapshot, shared.err = gpuprobe.Probe(ctx, admit.ThisHost{}, options)
	}
	return shared.snapshot, shared.err
}

// watchTickets yields once a ticket of a higher priority asks for that.
func (j *Job) watchTickets(ctx context.Context) {
	asks := func(t hostdir.Ticket) bool {
		return t.Priority > job.Low && t.Blocked == "" && slices.Contains(t.Yield, j.spec.ID)
	}
	watch := sharedfile.Watch{Paths: []string{j.dirs.Tickets()}}
	for !j.endsWithin(ticketInterval) {
		if watch.HasChanged() && slices.ContainsFunc(ticket.ReadAll(j.dirs), asks) {
			j.yield(ctx)
			return
		}
	}
}

func (j *Job) yield(ctx context.Context) {
	grace := cmp.Or(j.spec.Grace, job.DefaultGrace)
	j.stopping.Do(func() {
		_ = j.claim.NoteYield(time.Now().Add(grace)) // without it, a ticket may ask another job too
		j.stopWithRetries(ctx, runtime.Yielded, grace)
	})
}
