//go:build linux

// Package supervisor sees one job through, from its start to its end, with no client there. It holds the
// job's claim all that time, so that no start can come after its claim has lapsed.
package supervisor

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fleet/fleet/internal/helper/ledger"
	"github.com/fleet/fleet/internal/helper/provenance"
	"github.com/fleet/fleet/internal/helper/runtime"
	"github.com/fleet/fleet/internal/helper/stage"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

const (
	// stopInterval is the pause before a failed stop is tried again.
	stopInterval = time.Second
	lastLines    = 12
	// exitTimeout is how long a start waits to hear how a job has ended, which takes a while on a busy host.
	exitTimeout = 10 * time.Second
	// restartDelay is the longest that a container which is being restarted looks ended.
	restartDelay = time.Second
)

// A Claim is a job's hold on its cards.
type Claim interface {
	runtime.Claim
	NoteContainer(id string) error
	NoteYield(by time.Time) error
	Release()
}

// A Job is one that has started.
type Job struct {
	// Start is what a client is told of it.
	Start   job.Start
	Runtime runtime.Runtime

	dirs        hostdir.Dirs
	spec        job.Spec
	claim       Claim
	started     time.Time
	usage       usage
	containerID string // "" unless Docker runs it
	inLedger    *ledger.Running
	record      recorder
	stopping    sync.Once
	onWarning   atomic.Pointer[func(text string)]

	ended chan struct{}
	exit  job.Exit
	err   error
}

// Start starts a placed job, and releases its claim when it has ended. After an error the claim is released already.
func Start(ctx context.Context, dirs hostdir.Dirs, spec job.Spec, rt runtime.Runtime, claim Claim) (*Job, error) {
	start, err := startFromStage(ctx, spec, rt, claim)
	if err != nil {
		claim.Release()
		if !errors.Is(err, runtime.ErrUnsure) && !spec.MayStartLater() {
			releaseStage(spec.Stage, spec.ID)
		}
		return nil, err
	}
	if spec.Kind() == job.KindContainer {
		_ = claim.NoteContainer(start.Handle) // without it, nobody shares its cards
	}
	started := time.Now()
	_ = provenance.NoteStart(dirs, spec, started) // its end tries again
	j := &Job{Start: start, Runtime: rt, dirs: dirs, spec: spec, claim: claim, started: started}
	if spec.Kind() == job.KindContainer {
		j.containerID = start.Handle
	}
	j.supervise(ctx)
	if spec.Watch > 0 {
		j.watch(ctx, spec.Watch)
	}
	return j, nil
}

func startFromStage(ctx context.Context, spec job.Spec, rt runtime.Runtime, claim Claim) (job.Start, error) {
	if spec.Stage != nil && !spec.MayStartLater() { // else its supervisor has seen to that, while the stage was there
		leave, err := stage.Use(*spec.Stage, spec.ID, spec.Image())
		if err != nil {
			return job.Start{}, err
		}
		defer leave()
	}
	return rt.Start(ctx, claim)
}

func releaseStage(s *job.Stage, id string) {
	if s != nil {
		stage.Release(*s, id)
	}
}

// Adopt supervises a job that has run since started.
func Adopt(ctx context.Context, dirs hostdir.Dirs, spec job.Spec, rt runtime.Runtime, claim Claim, started time.Time) *Job {
	j := &Job{Runtime: rt, dirs: dirs, spec: spec, claim: claim, started: started}
	j.supervise(ctx)
	return j
}

func (j *Job) supervise(ctx context.Context) {
	spec := j.spec
	j.ended = make(chan struct{})
	j.inLedger = ledger.NewRunning(j.dirs)
	j.publishSample(nil)
	go func() {
		j.exit, j.err = j.Runtime.Wait(ctx)
		j.recordEnd()
		j.claim.Release()
		if j.hasCards() {
			_ = j.inLedger.End(j.ledgerEntry(j.exit.State())) // it is a tally, and a full disk must not hide the job's end
		}
		close(j.ended)
	}()
	if limit := spec.TimeLimit(); limit > 0 {
		go func() {
			if !j.endsWithin(max(time.Until(j.started.Add(limit)), time.Millisecond)) {
				j.stop(ctx, runtime.TimedOut, spec.TimeoutGrace())
			}
		}()
	}
	go j.sample(ctx)
	if j.hasCards() && spec.Priority == job.Low {
		go j.watchTickets(ctx)
	}
}

func (j *Job) hasCards() bool { return len(j.spec.Assigned.GPUUUIDs) > 0 }

// stop does nothing to a job that the supervisor is stopping already, for another reason.
func (j *Job) stop(ctx context.Context, why runtime.Reason, grace time.Duration) {
	j.stopping.Do(func() { j.stopWithRetries(ctx, why, grace) })
}

// stopWithRetries tries again for as long as the runtime does not answer.
func (j *Job) stopWithRetries(ctx context.Context, why runtime.Reason, grace time.Duration) {
	for pause := time.Duration(0); !j.endsWithin(pause); pause = stopInterval {
		if j.Runtime.Stop(ctx, why, grace) == nil {
			return
		}
	}
}

// Ended is closed when the job has ended, and its cards are free.
func (j *Job) Ended() <-chan struct{} { return j.ended }

// PeakMiB returns the most memory that a sample has seen the job use on one card.
func (j *Job) PeakMiB() int { return j.usage.result().PeakMemoryMiB }

func (j *Job) endsWithin(d time.Duration) bool {
	select {
	case <-j.ended:
		return true
	case <-time.After(d):
		return false
	}
}

// watch adds to the Start that the job has ended, if it does so soon.
func (j *Job) watch(ctx context.Context, d time.Duration) {
	hasEnded := j.endsWithin(d)
	if !hasEnded && j.Runtime.HasEnded(ctx) {
		hasEnded = j.endsWithin(exitTimeout)
	}
	if !hasEnded || j.err != nil {
		return
	}
	j.Start.Exit = &j.exit
	var end Tail
	_ = j.Runtime.Logs(ctx, &end) // the exit code is worth telling without them
	j.Start.LastLines = LastLines(string(end), lastLines)
}

// Wait returns how the job ended, once its cards are free. An error says that the
// runtime cannot tell just now; its own Wait may be asked again.
func (j *Job) Wait() (job.Exit, error) {
	<-j.ended
	j.stopping.Do(func() {}) // a stop that is under way must not hit the job's next attempt
	return j.exit, j.err
}

// Tidy waits for the job's end, and then gives up the frozen files that it has not touched.
func (j *Job) Tidy(ctx context.Context) {
	exit, err := j.Wait()
	// "docker restart" looks like an end at first, and the container still needs its code.
	for err == nil && !exit.Lost && j.spec.Kind() == job.KindContainer {
		time.Sleep(restartDelay)
		before := exit.Time
		exit, err = j.Runtime.Wait(ctx)
		if exit.Time.Equal(before) {
			break
		}
	}
	if err == nil {
		releaseStage(j.spec.Stage, j.spec.ID)
	}
}
