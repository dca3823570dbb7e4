package batch

import (
	"cmp"
	"time"

	"github.com/fleet/fleet/internal/job"
)

// A Task is one of a batch's, as far as it has come. Its ID is that of its latest job.
type Task struct {
	job.Job
	Host      string
	Attempts  int
	Command   string
	Code      string   // the version that it ran or will run with; "" if that is not known
	Results   string   // the local folder, once they are home
	LastLines []string // of a task that has failed
}

// A task is a taskDef, and this client's plans for it.
type task struct {
	*taskDef
	id    string
	order int

	home     receipt
	vanished string      // the job whose results the host no longer has
	again    *assignment // the assignment that was asked to run again
	planned  string      // the host, in a dry run
	replaces string      // the job on a cluster that it was asked to run again after
	told     string      // what the observer last heard
	arrived  bool        // this client has fetched it
}

// hasNews reports whether the observer is to hear of d, and takes it that it does.
func (t *task) hasNews(d Task) bool {
	before := t.told
	t.told = string(d.State) + d.ID
	return t.told != before && (before != "" || d.State != job.Pending)
}

// isDoneAtHome reports whether the task's results are here, from a run that succeeded.
func (t *task) isDoneAtHome() bool { return t.home.Task == t.id && t.home.State == job.Done }

// pendingStatus returns the status of a task of which nothing is known yet.
func (b *batch) pendingStatus(t *task) Task {
	return Task{Command: t.shown(), Job: job.Job{
		Name: t.name, User: b.user, Mine: true, Managed: true, Project: b.config.Project, Service: b.file.Name, State: job.Pending,
	}}
}

func (r *taskDef) shown() string { return cmp.Or(r.given, r.command, QuoteWords(r.flags)) }

func (d *Task) fillFrom(r receipt, results string) {
	d.ID = r.Job
	d.State = r.State
	d.ExitCode = r.ExitCode
	d.Host = r.Host
	d.Attempts = max(d.Attempts, r.Attempts)
	d.GPUs, d.GPUUUIDs = r.GPUs, r.GPUUUIDs
	d.Started, d.Ended = r.Started, r.Ended
	d.Results = results
	d.Code = cmp.Or(r.Code, d.Code)
	d.Note = r.Note
}

// downTimeout is how long a client with nothing else to do waits for a host that has dropped out.
const downTimeout = time.Minute

const removedTasksWarning = "tasks that the file no longer has are still under way; --cancel ends all"

func (b *batch) withLastLines(d Task) Task {
	if d.State == job.Failed && d.Results != "" {
		d.LastLines = home(d.Results).tail("")
	}
	return d
}
