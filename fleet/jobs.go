package fleet

import (
	"context"
	"io"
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

// A Selector picks jobs. The zero value picks all of the user's own.
type Selector = jobctl.Selector

// LogOptions choose which lines Logs passes on.
type LogOptions = jobctl.LogOptions

// A LogLine is a line that a job printed, on stdout or stderr.
type LogLine = jobctl.LogLine

// Jobs lists the jobs that selector picks, ended ones too. Stop and Logs take its results.
func (f *Fleet) Jobs(ctx context.Context, selector Selector) []Result[[]Job] {
	return jobctl.Jobs(ctx, f.pool, selector)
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
