package backend

import (
	"context"
	"errors"

	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
)

// A Scheduler is the Backend of a cluster's login node. It takes the tasks of a batch in arrays.
type Scheduler interface {
	Backend
	// Defaults returns the configuration's settings, which a job's own are laid over.
	Defaults() job.SchedulerSettings
	// Cluster returns what Open has learned.
	Cluster() Cluster

	// Plan returns the job that Submit would make of spec, with its script.
	Plan(ctx context.Context, host hostconn.Host, spec job.Spec) (job.Job, error)

	// Fit returns how many of specs, from the first, go in one Array. It is at least 1.
	Fit(specs []job.Spec) int
	// Script returns what SubmitArray would hand to the scheduler.
	Script(ctx context.Context, host hostconn.Host, array Array) (string, error)
	// SubmitArray hands the tasks over. The host goes through with that even if the connection is lost.
	SubmitArray(ctx context.Context, host hostconn.Host, array Array) error
	// Submissions returns those of a batch in their order, but for the settled numbers.
	// If the scheduler does not answer, there is an error beside them.
	Submissions(ctx context.Context, host hostconn.Host, batch Batch, settled []int) ([]Submission, error)

	// Watch has the login node tell of the batch's end, in the place of what an earlier client has asked for. It returns warnings.
	Watch(ctx context.Context, host hostconn.Host, batch Batch, news job.BatchNews) []string

	// Pause keeps waiting tasks from starting, and Resume lets them. Submissions tells for which that has worked.
	Pause(ctx context.Context, host hostconn.Host, jobs []job.Job) error
	Resume(ctx context.Context, host hostconn.Host, jobs []job.Job) error
}

// A Cluster is what a scheduler tells of itself.
type Cluster struct {
	// Name is the same on all its login nodes, and tells it from the clusters of other schedulers.
	Name     string
	Login    string // that asked
	MaxArray int    // tasks; at least 1
}

// A Batch names the submissions that belong together.
type Batch struct {
	Person  job.Person
	Project string
	Name    string
}

// An Array is tasks of a batch that are submitted as one.
type Array struct {
	Batch Batch
	Name  string // that the scheduler shows
	// Number is its place among the batch's submissions. Only one can ever have it.
	Number int
	// Abandoned are the numbers of earlier submissions that must not start after this one.
	Abandoned []int

	Round  int    // how often the batch was started afresh
	Code   string // the version of the batch's code
	AtOnce int    // the most tasks that run at a time; 0 for any number

	CodeDir string // the folder of the host with the code that the tasks get
	Results string // the folder of the host in which each task gets its own

	// Specs differ only in what is a task's own: its name, command, variables, folders, outputs and time-out.
	Specs []job.Spec
}

// A Submission is an Array, or a single job, as far as it has come. A login node's helper reads it too.
type Submission = job.Submission

// A Task is a job of a Submission.
type Task = job.SubmittedTask

// The errors of a submission that a caller acts on.
var (
	// ErrTaken says that another client has used the Array's Number first.
	ErrTaken = errors.New("another client is submitting the same tasks")
	// ErrQueueFull says that fewer tasks might be taken.
	ErrQueueFull = errors.New("the cluster takes no more of your jobs for now")
	// ErrUnsure says that the scheduler may have the job.
	ErrUnsure = errors.New("gave no clear answer")
)
