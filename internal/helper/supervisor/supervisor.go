//go:build linux

// Package supervisor sees one job through, from its start to its end, with no client there. It holds the
// job's claim all that time, so that no start can come after its claim has lapsed.
package supervisor

import (
	"context"
	"errors"
	"time"

	"github.com/fleet/fleet/internal/helper/runtime"
	"github.com/fleet/fleet/internal/helper/stage"
	"github.com/fleet/fleet/internal/job"
)

const (
	// timeoutGrace is how long a job has to end once its time is up.
	timeoutGrace = 10 * time.Second
	// stopInterval is the pause before a failed stop is tried again.
	stopInterval = time.Second
	lastLines    = 12
	// restartDelay is the longest that a container which is being restarted looks ended.
	restartDelay = time.Second
)

// A Claim is a job's hold on its cards.
type Claim interface {
	runtime.Claim
	Release()
}

// A Job is one that has started.
type Job struct {
	// Start is what a client is told of it.
	Start   job.Start
	Runtime runtime.Runtime

	spec  job.Spec
	ended chan struct{}
	exit  job.Exit
	err   error
}

// Start starts a placed job, and releases its claim when it has ended. After an error the claim is released already.
func Start(ctx context.Context, spec job.Spec, rt runtime.Runtime, claim Claim) (*Job, error) {
	start, err := startFromStage(ctx, spec, rt, claim)
	if err != nil {
		claim.Release()
		if !errors.Is(err, runtime.ErrUnsure) {
			releaseStage(spec.Stage, spec.ID)
		}
		return nil, err
	}
	j := Adopt(ctx, rt, claim, spec.Timeout)
	j.Start, j.spec = start, spec
	if spec.Watch > 0 {
		j.watch(ctx, spec.Watch)
	}
	return j, nil
}

func startFromStage(ctx context.Context, spec job.Spec, rt runtime.Runtime, claim Claim) (job.Start, error) {
	if spec.Stage != nil {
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

// Adopt supervises a job that runs already. It stops it after timeout, unless that is 0.
func Adopt(ctx context.Context, rt runtime.Runtime, claim Claim, timeout time.Duration) *Job {
	j := &Job{Runtime: rt, ended: make(chan struct{})}
	go func() {
		j.exit, j.err = rt.Wait(ctx)
		claim.Release()
		close(j.ended)
	}()
	if timeout > 0 {
		go j.stopAfter(ctx, timeout)
	}
	return j
}

// stopAfter keeps at it while the runtime does not answer.
func (j *Job) stopAfter(ctx context.Context, timeout time.Duration) {
	for pause := timeout; !j.endsWithin(pause); pause = stopInterval {
		if j.Runtime.Stop(ctx, runtime.TimedOut, timeoutGrace) == nil {
			return
		}
	}
}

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
	if !j.endsWithin(d) || j.err != nil {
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
	return j.exit, j.err
}

// Tidy waits for the job's end, and then gives up the frozen files that it has not touched.
func (j *Job) Tidy(ctx context.Context) {
	exit, err := j.Wait()
	if j.spec.Stage == nil {
		return
	}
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
