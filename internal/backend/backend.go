package backend

import (
	"context"
	"io"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/placement"
)

// A Backend runs and manages the jobs of one host. Every host has its own.
type Backend interface {
	Capabilities() Capabilities
	// Check returns a usage error if the backend could never run spec. It needs no connection.
	Check(spec job.Spec) error

	// Open returns a new connection as the other methods need it.
	Open(ctx context.Context, host hostconn.Host) (hostconn.Host, error)
	// Probe tells which cards are free.
	Probe(ctx context.Context, host hostconn.Host, options gpuprobe.Options) (gpuprobe.Snapshot, error)
	// Submit has the host accept jobs. None starts before the Reservation is told to, unless the request allows that.
	Submit(ctx context.Context, host hostconn.Host, request Request) (Reservation, error)
	// ExpectSubmit begins the round trips of a Submit that is likely to follow. It changes nothing on the host.
	ExpectSubmit(host hostconn.Host)

	// Wait returns a place in the host's queue. A scheduler has none to give: it queues what is submitted.
	Wait(ctx context.Context, host hostconn.Host) (Ticket, error)
	// Queue returns everybody's waiting work, first in line first.
	Queue(ctx context.Context, host hostconn.Host, options gpuprobe.Options) ([]placement.Standing, error)

	// List returns all jobs that can be seen, ended ones too. With kinds, it may leave out jobs of other kinds.
	// With an error, it returns those that it did see.
	List(ctx context.Context, host hostconn.Host, kinds ...string) (Listing, error)
	// Logs passes on the jobs' output. If it follows, emit may be called from several goroutines.
	Logs(ctx context.Context, host hostconn.Host, jobs []job.Job, options hostconn.LogOptions, emit func(hostconn.LogLine)) error
	// Attach passes on all of a job's output as it is, until the job ends. It returns the ended job, or none if only List can tell.
	Attach(ctx context.Context, host hostconn.Host, j job.Job, stdout, stderr io.Writer) (job.Job, error)
	// Stop asks jobs to end, kills them after grace, and returns when their cards are free.
	Stop(ctx context.Context, host hostconn.Host, jobs []job.Job, grace time.Duration) error
	// Remove forgets jobs that have ended. What they wrote to their folders stays.
	Remove(ctx context.Context, host hostconn.Host, jobs []job.Job) error
}

// Capabilities are how backends differ.
type Capabilities struct {
	// Scheduler is "" if jobs run on the host's own cards. Otherwise it is the name, as people write it,
	// of the scheduler that queues them and chooses their nodes and cards, and the Backend is a Scheduler.
	Scheduler string
	// Docker says that jobs may use it. Else they run their images with Apptainer.
	Docker bool
	// PollInterval is the time to leave between two questions to the host, when they go on for long.
	PollInterval time.Duration
}

// A Listing is the jobs of a host.
type Listing struct {
	Jobs []job.Job
	// Unseen says why some kind of job cannot be listed, on a host where the login is not known to have run one.
	Unseen []string
}
