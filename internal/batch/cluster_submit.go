package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/internal/slurm"
	"github.com/fleet/fleet/internal/workspace"
)

// isDue reports whether the task is to be submitted, as things stand when the client begins.
func (c *cluster) isDue(t *task) bool {
	last, known := c.latest[t.id]
	switch {
	case t.home.Task == t.id && t.home.State == job.Done:
		return false
	case !known, last.State == job.Stopped && last.Attempts == 0:
		return true
	}
	return c.RetryFailed && (last.State == job.Failed || last.State == job.Stopped)
}

func (c *cluster) submit(ctx context.Context) error {
	c.unsent = slices.DeleteFunc(slices.Clone(c.tasks), func(t *task) bool { return !c.isDue(t) })
	neverRan := slices.DeleteFunc(slices.Clone(c.unsent), func(t *task) bool { return c.latest[t.id].Attempts > 0 })
	if err := c.admit(neverRan, c.describe); err != nil {
		return err
	}
	for _, t := range c.unsent {
		t.replaces = c.latest[t.id].ID
	}
	if !c.DryRun {
		if _, err := c.home.agree(c.head); err != nil {
			return err
		}
		if err := c.withdraw(ctx); err != nil {
			return err
		}
	}
	if len(c.unsent) == 0 {
		return nil
	}
	c.warnOfWhatSlurmLacks()
	err := c.send(ctx, len(c.unsent))
	if errors.Is(err, slurm.ErrQueueFull) && !c.Detach && c.isBusy() {
		c.Observer.Warn(fmt.Sprintf("%v; the other %d tasks follow as room comes, while this command runs", err, len(c.unsent)))
		return nil
	}
	return err
}

func (c *cluster) withdraw(ctx context.Context) error {
	isStale := func(t slurm.TaskStanding) bool { return !c.ids[t.Key] && t.State == job.Pending }
	if slices.ContainsFunc(slices.Collect(maps.Values(c.latest)), isStale) {
		c.Observer.Warn("waiting tasks that the file does not have are cancelled")
	}
	if slices.ContainsFunc(slices.Collect(maps.Values(c.latest)), func(t slurm.TaskStanding) bool { return !c.ids[t.Key] && t.State == job.Running }) {
		c.login.warnings = append(c.login.warnings, strangersWarning)
	}
	return c.stop(ctx, isStale)
}

func (c *cluster) warnOfWhatSlurmLacks() {
	if c.file.perGPU > 1 {
		c.Observer.Warn("Slurm gives each task a card of its own, so tasks do not share them here")
	}
	if c.file.GPUMemory != "" {
		c.Observer.Warn("Slurm does not know its cards' memory, so gpu_memory does nothing here; choose by gpu_model or partition")
	}
}

// send submits the unsent tasks, in arrays as large as the cluster takes. room is a guess at how many it will.
func (c *cluster) send(ctx context.Context, room int) error {
	s, err := c.plan(ctx)
	if err != nil {
		return err
	}
	if !c.DryRun {
		if err := c.freezeCode(ctx); err != nil {
			return err
		}
		s.Frozen, s.Results = c.stage.FrozenDir(), c.stage.OutputDir("batch-"+job.Slug(c.file.Name))
		s.Folders, s.Shared = []string{s.Frozen}, c.file.sharedFolder(s.Frozen)
	}
	c.login.step("submit")
	tasks := c.describeUnsent()
	for most := min(c.about.MaxArray, room); len(tasks) > 0; {
		s.Tasks, s.Number, s.Abandoned = tasks[:slurm.Fitting(tasks, most)], c.lastNumber()+1, c.abandoned()
		if c.DryRun {
			c.scripts, tasks = append(c.scripts, s.Text()), tasks[len(s.Tasks):]
			continue
		}
		_, err := slurm.Submit(ctx, c.login.host, c.stage, s)
		switch {
		case err == nil:
			c.submissions[s.Number] = slurm.Standing{Tasks: []slurm.TaskStanding{{InQueue: true}}} // until it is looked at
			tasks = tasks[len(s.Tasks):]
			continue
		case errors.Is(err, slurm.ErrQueueFull) && len(s.Tasks) > 1:
			most = len(s.Tasks) / 2
		case errors.Is(err, slurm.ErrUnsure):
			return hint.With(err, "run the command again: it finds out what Slurm has, and submits nothing twice")
		case !errors.Is(err, slurm.ErrTaken):
			return cmp.Or(c.settleUnsent(ctx), err)
		}
		if err := c.settleUnsent(ctx); err != nil {
			return err
		}
		tasks = c.describeUnsent()
	}
	if c.DryRun {
		return nil
	}
	return c.settleUnsent(ctx)
}

// freezeCode does so once for all that this client submits, since the tasks of a submission share the folder.
func (c *cluster) freezeCode(ctx context.Context) (err error) {
	if c.stage != nil {
		return nil
	}
	c.login.step("upload")
	if c.stage, err = workspace.Open(ctx, c.login.host, c.key); err == nil {
		_, err = c.stage.Freeze(ctx, c.code.frozen(), c.login.uploaded)
	}
	return err
}

func (c *cluster) closeStage(ctx context.Context) {
	if c.stage != nil {
		closeSoon(ctx, c.stage.Close)
		c.stage = nil
	}
}

// settleUnsent drops the tasks that have a new job, from this client or another.
func (c *cluster) settleUnsent(ctx context.Context) error {
	err := c.look(ctx)
	c.unsent = slices.DeleteFunc(c.unsent, func(t *task) bool { return c.latest[t.id].ID != t.replaces })
	return err
}

func (c *cluster) lastNumber() int {
	return slices.Max(append(slices.Collect(maps.Keys(c.submissions)), 0))
}

func (c *cluster) abandoned() (numbers []int) {
	for number, s := range c.submissions {
		if s.Abandoned {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

func (c *cluster) plan(ctx context.Context) (slurm.Submission, error) {
	file := c.file
	s := slurm.Submission{
		Record:    slurm.Record{Owner: c.user, Project: c.config.Project, Service: file.Name, Round: c.head.Round, Code: c.code.version, IsArray: c.about.MaxArray > 0},
		Resources: slurm.Resources{Settings: file.Slurm.Over(c.config.Slurm), GPUs: file.request.Count, AtOnce: orDefault(file.Slots, 0), Retries: file.Retries},
		Name:      strings.TrimSuffix(jobName(c.user, file.Name, ""), "_"), Group: slurm.BatchGroup(c.key, file.Name),
	}
	env, err := c.login.host.Env(ctx, c.code.env, slurm.TaskDir)
	if err != nil {
		return s, err
	}
	s.Env = append(env, "FLEET_BATCH="+file.Name)
	s.Setup = file.setup(s.Modules...)
	s.GPUType, err = slurm.GresType(ctx, c.login.host, s.Partition, file.GPUModel)
	return s, err
}

func (c *cluster) describeUnsent() []slurm.Task {
	tasks := make([]slurm.Task, len(c.unsent))
	for i, t := range c.unsent {
		tasks[i] = slurm.Task{
			Job: job.NewID(), Name: jobName(c.user, c.file.Name, t.name), Key: t.id, Folder: t.folder, Command: t.command,
			Exports: "export " + sh.Quote("FLEET_TASK="+t.name) + "\n" + t.exports(),
			Workdir: path.Clean(t.workdir), Outputs: strings.TrimSpace(t.outputs), Timeout: t.timeout,
		}
	}
	return tasks
}
