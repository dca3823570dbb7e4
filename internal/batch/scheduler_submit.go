package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/backend"
	"github.com/fleet/fleet/internal/clock"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/lists"
	"github.com/fleet/fleet/internal/workspace"
)

// isDue reports whether the task is to be submitted, as things stand when the client begins.
func (d *schedulerDispatcher) isDue(t *task) bool {
	last, known := d.jobs[t.id]
	switch {
	case t.isDoneAtHome():
		return false
	case !known, last.State == job.Stopped && last.Attempts == 0:
		return true
	}
	return d.RetryFailed && (last.State == job.Failed || last.State == job.Stopped)
}

func (d *schedulerDispatcher) submit(ctx context.Context) error {
	news := d.newsBeforeSubmit()
	if err := d.submitDue(ctx); err != nil || d.DryRun {
		return err
	}
	if !d.notify.IsZero() && len(news.Open) > 0 {
		d.login.warnings = append(d.login.warnings, d.scheduler.Watch(ctx, d.login.host, d.batchID(), news)...)
	}
	return nil
}

// newsBeforeSubmit leaves out the earlier jobs of the tasks that are about to get new ones.
func (d *schedulerDispatcher) newsBeforeSubmit() job.BatchNews {
	next := 1
	for number := range d.submissions {
		next = max(next, number+1)
	}
	news := d.newsNow(func(t *task) (number int, runsAgain bool) {
		if d.isDue(t) {
			return next, true
		}
		return 0, false
	})
	news.To.Host = d.login.target.Name
	return news
}

func (d *schedulerDispatcher) submitDue(ctx context.Context) error {
	d.unsent = lists.Filter(d.tasks, d.isDue)
	neverRan := lists.Filter(d.unsent, func(t *task) bool {
		last, known := d.jobs[t.id]
		return !known || last.Attempts == 0
	})
	if err := d.acceptCode(neverRan, d.describe); err != nil {
		return err
	}
	for _, t := range d.unsent {
		t.replaces = d.latestJobID(t)
	}
	if !d.DryRun {
		if _, err := d.home.agree(d.planLocation); err != nil {
			return err
		}
		if err := d.withdrawRemovedTasks(ctx); err != nil {
			return err
		}
		if err := d.resume(ctx); err != nil {
			return err
		}
	}
	if len(d.unsent) == 0 {
		return nil
	}
	d.warnOfIgnoredKeys()
	lackOfData, err := d.login.checkData(ctx)
	if err != nil {
		return err
	} else if lackOfData != nil {
		d.Observer.Warn(hosts.WarningOfLoginNode(lackOfData))
	}
	if d.DryRun {
		return d.writeScripts(ctx)
	}
	err = d.send(ctx, len(d.unsent))
	if errors.Is(err, backend.ErrQueueFull) && !d.Detach && d.isBusy() {
		d.Observer.Warn(fmt.Sprintf("%v; the other %d tasks follow as room comes, while this command runs", err, len(d.unsent)))
		return nil
	}
	return err
}

// withdrawRemovedTasks cancels the waiting tasks that the file no longer has.
func (d *schedulerDispatcher) withdrawRemovedTasks(ctx context.Context) error {
	waiting := d.jobsThat(func(j scheduledJob) bool { return !d.ids[j.Key] && j.State == job.Pending })
	running := d.jobsThat(func(j scheduledJob) bool { return !d.ids[j.Key] && j.State == job.Running })
	if len(waiting) > 0 {
		d.Observer.Warn("waiting tasks that the file does not have are cancelled")
	}
	if len(running) > 0 {
		d.login.warnings = append(d.login.warnings, removedTasksWarning)
	}
	return d.stop(ctx, waiting)
}

func (d *schedulerDispatcher) warnOfIgnoredKeys() {
	name := d.scheduler.Capabilities().Scheduler
	if d.file.perGPU > 1 {
		d.Observer.Warn(name + " gives each task a card of its own, so tasks do not share them here")
	}
	if d.file.GPUMemory != "" {
		d.Observer.Warn(name + " does not know its cards' memory, so gpu_memory does nothing here; choose by gpu_model or partition")
	}
}

// writeScripts is send for a dry run.
func (d *schedulerDispatcher) writeScripts(ctx context.Context) error {
	dotenv, err := d.dotenv(ctx)
	if err != nil {
		return err
	}
	for rest := d.unsent; len(rest) > 0; {
		array := d.nextArray(rest, dotenv)
		script, err := d.scheduler.Script(ctx, d.login.host, array)
		if err != nil {
			return err
		}
		d.scripts = append(d.scripts, script)
		rest = rest[len(array.Specs):]
	}
	return nil
}

// send submits the unsent tasks, in arrays as large as the cluster takes. room is a guess at how many it will.
func (d *schedulerDispatcher) send(ctx context.Context, room int) error {
	dotenv, err := d.dotenv(ctx)
	if err != nil {
		return err
	}
	// What the scheduler refuses to describe is found out before the upload.
	if _, err := d.scheduler.Script(ctx, d.login.host, d.nextArray(d.unsent[:1], dotenv)); err != nil {
		return err
	}
	if err := d.upload(ctx); err != nil {
		return err
	}
	d.login.step("submit")
	for rest := d.unsent; len(rest) > 0; {
		array := d.nextArray(rest[:min(len(rest), room)], dotenv)
		err := d.scheduler.SubmitArray(ctx, d.login.host, array)
		switch {
		case err == nil:
			// It counts as open until it is listed.
			d.submissions[array.Number] = backend.Submission{Tasks: []backend.Task{{InQueue: true}}}
			rest = rest[len(array.Specs):]
			continue
		case errors.Is(err, backend.ErrQueueFull) && len(array.Specs) > 1:
			room = len(array.Specs) / 2
		case errors.Is(err, backend.ErrUnsure):
			return hint.With(err, "run the command again: it finds out what %s has, and submits nothing twice", d.scheduler.Capabilities().Scheduler)
		case !errors.Is(err, backend.ErrTaken):
			refreshErr := d.refreshUnsent(ctx)
			return cmp.Or(refreshErr, err)
		}
		if err := d.refreshUnsent(ctx); err != nil {
			return err
		}
		rest = d.unsent
	}
	return d.refreshUnsent(ctx)
}

func (d *schedulerDispatcher) dotenv(ctx context.Context) ([]string, error) {
	return d.login.host.Env(ctx, d.code.env, job.Placeholder(job.WorkVariable))
}

// nextArray returns the next submission, with as many of tasks as fit in it.
func (d *schedulerDispatcher) nextArray(tasks []*task, dotenv []string) backend.Array {
	array := backend.Array{
		Batch:  d.batchID(),
		Name:   strings.TrimSuffix(jobName(d.user, d.file.Name, ""), "_"),
		Number: 1,
		Round:  d.planLocation.Round,
		Code:   d.code.version,
		AtOnce: orDefault(d.file.Slots, 0),
	}
	for number, s := range d.submissions {
		array.Number = max(array.Number, number+1)
		if s.Abandoned {
			array.Abandoned = append(array.Abandoned, number)
		}
	}
	if d.stage != nil {
		array.CodeDir = d.stage.FrozenDir()
		array.Results = d.stage.OutputDir("batch-" + job.Slug(d.file.Name))
	}
	scheduling := &job.Scheduling{SchedulerSettings: d.file.Slurm}
	setup := d.file.setup(scheduling.Over(d.scheduler.Defaults()).Modules...)
	for _, t := range tasks[:min(len(tasks), d.scheduler.Cluster().MaxArray)] {
		spec := d.taskSpec(t, d.person, dotenv)
		spec.ID = job.NewID()
		spec.Scheduling = scheduling
		spec.Needs.Model = d.file.GPUModel
		if d.file.Image == "" {
			spec.Task.Setup = job.Text(setup)
		} else {
			spec = d.file.inImage(spec, t)
			spec.Runtime = job.RuntimeApptainer
			spec.Container.ImageID, spec.Container.Defaults = d.image.ID, d.image.Defaults
		}
		if d.stage != nil {
			spec.Stage = d.stage.Spec("")
			spec.Folders = job.Words{array.CodeDir}
			spec.Environment = d.environment.StartingIn(t.workdir)
		}
		array.Specs = append(array.Specs, spec)
	}
	array.Specs = array.Specs[:d.scheduler.Fit(array.Specs)]
	return array
}

// upload sends the code once for all that this client submits, since the tasks of a submission may share the folder.
func (d *schedulerDispatcher) upload(ctx context.Context) error {
	if d.stage != nil {
		return nil
	}
	d.login.step("upload")
	stage, err := d.login.openCode(ctx, workspace.Key(d.person, d.config.Project))
	if err != nil {
		return err
	}
	d.stage = stage
	if d.file.Image != "" {
		_, d.image, err = d.login.getImage(ctx, backend.ModulesOf(d.scheduler, d.file.Slurm))
		return err
	}
	d.environment, err = d.login.makeEnvironment(ctx, stage)
	return err
}

func (d *schedulerDispatcher) closeStage(ctx context.Context) {
	if d.stage != nil {
		clock.CleanUp(ctx, d.stage.Close)
		d.stage = nil
	}
}

// refreshUnsent reads the queue, and drops from unsent the tasks that have a new job, from this client or another.
func (d *schedulerDispatcher) refreshUnsent(ctx context.Context) error {
	err := d.refresh(ctx)
	d.unsent = slices.DeleteFunc(d.unsent, func(t *task) bool { return d.latestJobID(t) != t.replaces })
	return err
}
