package hostconn

import (
	"context"
	"io"
	"time"

	"github.com/fleet/fleet/internal/job"
)

// A Manager lists, reads, stops and removes the jobs of one kind, with scripts that need no helper.
type Manager interface {
	Kind() string
	// ListScript returns the script that lists everybody's jobs, and what errors call it. It may share a remote command with others.
	ListScript() (name, text string)
	// ReadList makes jobs of what the script printed, or explains how it failed.
	ReadList(host Host, out []byte, err error) ([]job.Job, error)
	// Logs passes on the jobs' output, one call at a time.
	Logs(ctx context.Context, host Host, jobs []job.Job, options LogOptions, emit func(LogLine)) error
	// Attach passes on all of a job's output as it is, until the job ends. It returns the ended job, or none if only List can tell.
	Attach(ctx context.Context, host Host, j job.Job, stdout, stderr io.Writer) (job.Job, error)
	// Stop asks jobs to end, kills them after grace, and returns when their cards are free.
	Stop(ctx context.Context, host Host, jobs []job.Job, grace time.Duration) error
	// Remove forgets jobs that have ended. What they wrote to their folders stays.
	Remove(ctx context.Context, host Host, jobs []job.Job) error
}

// An Unseen is the error of a List that could not look, on a host where the login
// is not known to have run a job of that kind. It is worth a warning, no more.
type Unseen struct{ error }

// CannotSee returns cause as an Unseen.
func CannotSee(cause error) error { return Unseen{cause} }

// LogOptions chooses which output to read.
type LogOptions struct {
	Tail   int // the last lines of each job; negative for all
	Follow bool
	// Redraws adds, while following, the states of unfinished lines that jobs redraw.
	Redraws bool
}

// A LogLine is a line that a job printed on stdout or stderr, without its line end.
type LogLine struct {
	Job  *job.Job
	Text string
	// Redraw marks the present state of an unfinished line, or with no Text that there is none any more.
	// The line also comes whole once it is finished.
	Redraw bool
}
