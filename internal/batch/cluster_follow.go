package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fleet/fleet/internal/clock"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/internal/slurm"
	"github.com/fleet/fleet/remote"
)

// follow fetches results until the batch is over. It waits a while for a login node or a controller that drops out.
func (c *cluster) follow(ctx context.Context) error {
	c.beginFollowing(c.describe)
	c.Observer.BatchStarted(c.file.Name, len(c.tasks), 1)
	var failingSince time.Time
	began := time.Now()
	for err, ended := error(nil), 0; ; err = c.lookAgain(ctx, err) {
		if err == nil {
			err = c.fetch(ctx)
		}
		progress := c.tell()
		now := len(c.tasks) - progress.Counts[job.Pending] - progress.Counts[job.Running]
		if err == nil && len(c.unsent) > 0 && (now > ended || !c.isBusy()) {
			if err = c.send(ctx, max(now-ended, 1)); errors.Is(err, slurm.ErrQueueFull) && c.isBusy() {
				err = nil
			} else if err != nil {
				return err
			}
		}
		if len(c.unsent) == 0 {
			c.closeStage(ctx)
		}
		switch ended = now; {
		case ctx.Err() != nil:
			return nil
		case err == nil && !c.isBusy():
			return c.finish(ctx)
		case err == nil:
		case c.login.err == nil:
			failingSince = time.Now()
			c.Observer.Warn(fmt.Sprintf("%s: %v; the tasks go on, and fleet keeps trying", c.login.target.Name, err))
		case time.Since(failingSince) > downPatience:
			return err
		}
		if c.login.err = err; clock.Sleep(ctx, slurm.Pause(time.Since(began))) != nil {
			return nil
		}
	}
}

func (c *cluster) lookAgain(ctx context.Context, last error) error {
	if remote.IsUnreachable(last) || c.login.host.Conn == nil {
		c.login.drop(last)
		c.closeStage(ctx)
		if err := c.connect(ctx); err != nil {
			c.login.drop(err)
			return err
		}
	}
	return c.settleUnsent(ctx)
}

func (c *cluster) isBusy() bool {
	return slices.ContainsFunc(c.tasks, func(t *task) bool {
		last, known := c.latest[t.id]
		return known && !last.State.Ended()
	})
}

func (c *cluster) tell() Progress {
	var tally progressTally
	for _, t := range c.tasks {
		d := c.describe(t)
		if tally.add(d); t.hasNews(d) {
			c.Observer.TaskChanged(c.withLastLines(d))
		}
	}
	progress := tally.progress()
	c.Observer.BatchProgress(progress)
	return progress
}

// fetch fails only if the login node has dropped out. Results that cannot be had stay there.
func (c *cluster) fetch(ctx context.Context) error {
	due := map[string][]arrival{}
	for _, t := range c.tasks {
		if l := c.latest[t.id]; l.State.Ended() && l.Attempts > 0 && !slices.Contains([]string{t.home.Job, t.vanished, t.replaces}, l.ID) {
			record := c.records[l.ID]
			due[record.Results] = append(due[record.Results], arrival{t, receipt{
				homeVersion, t.id, l.ID, l.State, l.ExitCode, c.login.target.Name, c.attempts[t.id], l.GPUs, nil, l.Started, l.Ended, record.Code,
			}})
		}
	}
	c.login.unfetched = nil
	for results, all := range due {
		for arrivals := range slices.Chunk(all, fetchAtOnce) {
			if err := c.login.fetchEach(ctx, c.login.host, results, arrivals); remote.IsUnreachable(err) {
				return err
			} else if err != nil && ctx.Err() == nil {
				c.login.unfetched = notFetched(err, results)
			}
		}
	}
	return nil
}

// finish runs cleanup if this client has seen a task end. No job on a node can know that it is the last.
func (c *cluster) finish(ctx context.Context) error {
	if c.file.Cleanup == "" || !slices.ContainsFunc(c.tasks, func(t *task) bool { return t.arrived }) {
		return nil
	}
	_, err := c.login.host.Run(ctx, sh.Script{
		Name: "cleanup", Text: `use_login_environment; cd && sh -c "$1" >&2`, Args: []string{c.file.Cleanup}, Timeout: time.Hour,
	})
	if _, failed := errors.AsType[*remote.ExitError](err); failed {
		c.login.warnings, err = append(c.login.warnings, "cleanup failed: "+err.Error()), nil
	}
	return err
}

func (c *cluster) describe(t *task) Task {
	d := Task{Host: c.login.target.Name, Attempts: c.attempts[t.id], Command: t.shown(), Job: job.Job{
		Kind: slurm.Kind, User: c.user, Mine: true, Managed: true, Project: c.config.Project, Service: c.file.Name, State: job.Pending,
	}}
	last, known := c.latest[t.id]
	switch r := t.home; {
	case r.Task == t.id && r.State == job.Done && r.Job != last.ID:
		d.fillFrom(r, c.home.path(t.folder))
	case c.latest == nil:
		d.State, d.Note = job.Unknown, "its cluster does not answer"
	case !known || last.ID == t.replaces:
		d.Note = "not submitted"
	default:
		d.Code = c.records[last.ID].Code
		if d.Job = last.Job; r.Job == last.ID {
			d.Results = c.home.path(t.folder)
		} else if t.vanished == last.ID {
			d.Note = cmp.Or(d.Note, "its results are no longer on its cluster")
		} else if c.login.err != nil && !d.State.Ended() {
			d.State, d.Note = job.Unknown, "its cluster does not answer"
		}
	}
	d.Name = t.name
	return d
}

func (c *cluster) outcome(err error) *Outcome {
	if c.login.err = nil; remote.IsUnreachable(err) {
		c.login.err = err
	}
	o := &Outcome{Name: c.file.Name, Results: string(c.home), Scripts: c.scripts}
	for _, t := range c.tasks {
		o.Tasks = append(o.Tasks, c.describe(t))
	}
	if errors.Is(err, slurm.ErrQueueFull) {
		err = hint.With(err, "run the command again when some have ended; without --detach it submits the rest as room comes")
	}
	result := hosts.Result[struct{}]{Host: c.login.target.Name, Status: hosts.OK, Err: cmp.Or(err, c.login.unfetched, c.login.unreadable), Warnings: c.login.warnings}
	if remote.IsUnreachable(result.Err) {
		result.Status = hosts.Unreachable
	} else if result.Err != nil {
		result.Status = hosts.Failed
	}
	o.Hosts = append(o.Hosts, result)
	return o
}
