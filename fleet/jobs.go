package fleet

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/jobctl"
)

// A Job is one piece of work on one host, of whichever kind.
type Job = job.Job

// A State is where a job is in its life.
type State = job.State

// The states of a job.
const (
	JobPending = job.Pending
	JobRunning = job.Running
	JobDone    = job.Done
	JobFailed  = job.Failed
	JobStopped = job.Stopped
	JobUnknown = job.Unknown
)

// TimedOutCode is the exit code of a job that ran past its time-out.
const TimedOutCode = job.TimedOutCode

// A Node is the place of one rank in a job that runs on several hosts.
type Node = job.Node

// A Scheduled is a job's place in a cluster.
type Scheduled = job.Scheduled

// A Selector picks jobs. The zero value picks all of the user's own.
type Selector = jobctl.Selector

// A Turn is the hosts that have listed their jobs while others may still be silent.
type Turn = jobctl.Turn

// LogOptions choose which lines Logs passes on.
type LogOptions = jobctl.LogOptions

// A LogLine is a line that a job printed, on stdout or stderr.
type LogLine = jobctl.LogLine

// Jobs lists the jobs that selector picks, ended ones too. Stop and Logs take its results.
func (f *Fleet) Jobs(ctx context.Context, selector Selector) []Result[[]Job] {
	return jobctl.Jobs(ctx, f.pool, selector)
}

// ActOnJobs lists the jobs that selector picks, and calls act for them: once if all hosts answer together, and
// else in turns, so that one that hangs holds up no other. Turns may overlap. It returns all that act has returned.
func (f *Fleet) ActOnJobs(ctx context.Context, selector Selector, act func(Turn) []Result[[]Job]) []Result[[]Job] {
	return jobctl.ActOnJobs(ctx, f.pool, selector, act)
}

// Stop ends exactly the listed jobs: it asks them to, and kills them after
// grace. It returns them as they then are, when their cards are free.
func (f *Fleet) Stop(ctx context.Context, listed []Result[[]Job], grace time.Duration) []Result[[]Job] {
	return jobctl.Stop(ctx, f.pool, listed, grace)
}

// Logs passes on the output of the listed jobs, one call at a time. Unless it
// follows, the lines of a host and of a job stay together.
func (f *Fleet) Logs(ctx context.Context, listed []Result[[]Job], options LogOptions, emit func(LogLine)) []Result[[]Job] {
	return jobctl.Logs(ctx, f.pool, listed, options, emit)
}

// Attach passes on all the output of j, on the named host, and returns j once it has ended.
func (f *Fleet) Attach(ctx context.Context, hostName string, j Job, stdout, stderr io.Writer) (Job, error) {
	return jobctl.Attach(ctx, f.pool, hostName, j, stdout, stderr)
}

func filter[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !keep(item) })
}
