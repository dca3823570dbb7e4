package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/backend"
	"github.com/fleet/fleet/internal/engine"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/spool"
	"github.com/fleet/fleet/internal/workspace"
	"github.com/fleet/fleet/remote"
)

// A schedulerDispatcher hands a batch's tasks to a cluster's scheduler. Its one host is the login node.
type schedulerDispatcher struct {
	*batch
	scheduler backend.Scheduler
	login     *batchHost
	person    job.Person

	submissions map[int]backend.Submission
	jobs        map[string]scheduledJob // the latest of each task, by its id; nil until the cluster has answered

	unsent []*task          // that this client is still to submit
	stage  *workspace.Stage // with their code, once it is uploaded
	// environment is as the login node has made it from that code.
	environment *job.Environment
	image       engine.Image // as it has fetched it
}

// A scheduledJob is the latest job of a task.
type scheduledJob struct {
	*backend.Task
	attempts      int    // of all its jobs
	code, results string // of its submission
}

// isCluster reports whether a batch's plan is kept by a scheduler. The name of a cluster has a dash, and no spool's id does.
func isCluster(location spool.Location) bool { return strings.Contains(location.Spool, "-") }

// errElsewhere refuses to run a batch in a second place, which could not know what the first has run.
func (b *batch) errElsewhere(location spool.Location) error {
	return hint.Usage(fmt.Errorf("the batch %s is on %s", b.file.Name, location.Host),
		"begin with 'fleet on %s' to follow it; to move it, --cancel it there and start it here with --fresh", location.Host)
}

// checkForCluster refuses the keys that a scheduler has no equal for.
func (f *File) checkForCluster(can backend.Capabilities) error {
	cluster := "a " + can.Scheduler + " cluster"
	switch {
	case (f.Build != "" || f.Service != "") && !can.Docker:
		return f.refuse(cluster+" runs no Docker for its users", "in place of build or service, name an image, which Apptainer runs there")
	case f.priority > job.Normal:
		return f.refuse(`priority = "high" cannot be had on `+cluster+", where only an admin may raise a job",
			"take it out; if the cluster has a QOS for urgent work, name that among the flags of [slurm]")
	case f.Grace.String() != "":
		return f.refuse("grace has no equal on "+cluster+", whose admin sets the time that a preempted job gets", "take it out")
	case f.Share.String() != "":
		return f.refuse("share has no equal on "+cluster+", which does not share cards by memory", "take it out")
	}
	return nil
}

func (d *schedulerDispatcher) open(ctx context.Context) error {
	local, err := d.home.planLocation()
	if err != nil {
		return err
	}
	if local != nil {
		d.planLocation = *local
	}
	if err := d.connect(ctx); err != nil {
		return err
	}
	if err := d.refresh(ctx); err != nil {
		return err
	}
	var versions []string
	for _, s := range d.submissions {
		if len(s.Tasks) > 0 {
			versions = append(versions, s.Code)
		}
	}
	if err := d.checkIsOwn(local, versions); err != nil {
		return err
	}
	return d.chooseRound(local)
}

func (d *schedulerDispatcher) connect(ctx context.Context) error {
	d.login.step("connect")
	conn, err := d.pool.Dial(ctx, d.login.target)
	if err != nil {
		return err
	}
	d.login.host, err = d.scheduler.Open(ctx, d.pool.HostOf(conn))
	if err != nil {
		return err
	}
	d.person = job.NewPerson(d.scheduler.Cluster().Login, d.config.Owner)
	d.user = d.person.Owner
	return d.login.checkOrigin(ctx)
}

func (d *schedulerDispatcher) chooseRound(local *spool.PlanLocation) error {
	here := spool.Location{Spool: d.scheduler.Cluster().Name, Host: d.login.target.Name}
	if local != nil && local.PlanHost.Spool != here.Spool && !d.Fresh {
		return d.errElsewhere(local.PlanHost)
	}
	d.planLocation.PlanHost = here
	for _, s := range d.submissions {
		d.planLocation.Round = max(d.planLocation.Round, s.Round)
	}
	if d.Fresh {
		d.planLocation.Round++
	}
	return nil
}

func (d *schedulerDispatcher) remoteFolders(ctx context.Context) (map[string]bool, error) {
	return d.login.listFolders(ctx)
}

func (d *schedulerDispatcher) tasksAreKnown() {}

func (d *schedulerDispatcher) batchID() backend.Batch {
	return backend.Batch{Person: d.person, Project: d.config.Project, Name: d.file.Name}
}

// refresh reads the queue, once for all tasks.
func (d *schedulerDispatcher) refresh(ctx context.Context) error {
	var settled []int
	for number, s := range d.submissions {
		isOpen := slices.ContainsFunc(s.Tasks, func(t backend.Task) bool { return !t.State.Ended() || t.InQueue })
		if !isOpen && !s.Abandoned {
			settled = append(settled, number)
		}
	}
	listed, err := d.scheduler.Submissions(ctx, d.login.host, d.batchID(), settled)
	for _, s := range listed {
		d.submissions[s.Number] = s
	}
	d.jobs = map[string]scheduledJob{}
	for _, number := range slices.Sorted(maps.Keys(d.submissions)) {
		s := d.submissions[number]
		for i, t := range s.Tasks {
			d.jobs[t.Key] = scheduledJob{Task: &s.Tasks[i], attempts: d.jobs[t.Key].attempts + t.Attempts, code: s.Code, results: s.Results}
		}
	}
	return err
}

// latestJobID returns "" for a task that was never submitted.
func (d *schedulerDispatcher) latestJobID(t *task) string {
	if last, known := d.jobs[t.id]; known {
		return last.ID
	}
	return ""
}

func (d *schedulerDispatcher) cancel(ctx context.Context) error {
	return d.stop(ctx, d.jobsThat(func(j scheduledJob) bool { return !j.State.Ended() }))
}

func (d *schedulerDispatcher) jobsThat(match func(scheduledJob) bool) (jobs []job.Job) {
	for _, j := range d.jobs {
		if match(j) {
			jobs = append(jobs, j.Job)
		}
	}
	return jobs
}

func (d *schedulerDispatcher) stop(ctx context.Context, jobs []job.Job) error {
	if len(jobs) == 0 {
		return nil
	}
	d.login.step("stop")
	stopErr := d.scheduler.Stop(ctx, d.login.host, jobs, stopGrace)
	refreshErr := d.refresh(ctx)
	return cmp.Or(stopErr, refreshErr)
}

func (d *schedulerDispatcher) describe(t *task) Task {
	status := d.pendingStatus(t)
	status.Kind = strings.ToLower(d.scheduler.Capabilities().Scheduler)
	status.Host = d.login.target.Name
	last, known := d.jobs[t.id]
	status.Attempts = last.attempts
	switch {
	case t.isDoneAtHome() && t.home.Job != d.latestJobID(t):
		status.fillFrom(t.home, d.home.path(t.folder))
	case d.jobs == nil:
		status.State, status.Note = job.Unknown, "its cluster does not answer"
	case !known || last.ID == t.replaces:
		status.Note = notSubmitted
	default:
		status.Job = last.Job
		status.Name = t.name
		status.Code = last.code
		switch {
		case t.home.Job == last.ID:
			status.Results = d.home.path(t.folder)
		case t.vanished == last.ID:
			status.Note = cmp.Or(status.Note, "its results are no longer on its cluster")
		case d.login.err != nil && !status.State.Ended():
			status.State, status.Note = job.Unknown, "its cluster does not answer"
		}
	}
	return status
}

// results makes err the login node's own.
func (d *schedulerDispatcher) results(err error) ([]hosts.Result[struct{}], error) {
	if d.tasks == nil { // the cluster did not answer, but some results may be home
		d.makeTasks()
	}
	login := d.login
	login.step("")
	login.err = nil
	if remote.IsUnreachable(err) {
		login.err = err
	}
	if errors.Is(err, backend.ErrQueueFull) {
		err = hint.With(err, "run the command again when some have ended; without --detach it submits the rest as room comes")
	}
	err = cmp.Or(err, login.unfetched, login.unreadable)
	return []hosts.Result[struct{}]{{Host: login.target.Name, Status: hosts.StatusOf(err), Err: err, Warnings: login.warnings}}, nil
}

func (d *schedulerDispatcher) close(ctx context.Context) {
	d.closeStage(ctx)
	d.login.drop(nil)
}
