package batch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fleet/fleet/internal/backend"
	"github.com/fleet/fleet/internal/clock"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/remote"
)

// follow fetches results until the batch is over. It waits a while for a login node or a controller that drops out.
func (d *schedulerDispatcher) follow(ctx context.Context) error {
	if d.Detach {
		return nil
	}
	d.login.step("")
	d.beginFollowing(d.describe)
	d.Observer.BatchStarted(d.file.Name, len(d.tasks), 1)
	var (
		began        = time.Now()
		failingSince time.Time
		endedBefore  int
		err          error // of this round
	)
	for {
		if err == nil {
			err = d.fetch(ctx)
		}
		ended := d.reportProgress()
		d.notePause()
		if err == nil && !d.isPaused() {
			if err := d.sendMore(ctx, ended-endedBefore); err != nil {
				return err
			}
		}
		endedBefore = ended
		switch {
		case ctx.Err() != nil:
			return nil
		case err == nil && !d.isBusy() && d.isPaused():
			return nil
		case err == nil && !d.isBusy():
			return d.runCleanup(ctx)
		case err == nil:
		case d.login.err == nil:
			failingSince = time.Now()
			d.Observer.Warn(fmt.Sprintf("%s: %v; the tasks go on, and fleet keeps trying", d.login.target.Name, err))
		case time.Since(failingSince) > downTimeout:
			return err
		}
		d.login.err = err
		if clock.Sleep(ctx, d.pollPause(time.Since(began))) != nil {
			return nil
		}
		err = d.reconnectAndRefresh(ctx, err)
	}
}

// pollPause grows with the time for which the batch has been followed.
func (d *schedulerDispatcher) pollPause(followed time.Duration) time.Duration {
	return min(max(followed/10, 2*time.Second), d.scheduler.Capabilities().PollInterval)
}

// sendMore submits the tasks that the cluster had no room for, now that so many others have ended.
func (d *schedulerDispatcher) sendMore(ctx context.Context, newlyEnded int) (err error) {
	if len(d.unsent) > 0 && (newlyEnded > 0 || !d.isBusy()) {
		err = d.send(ctx, max(newlyEnded, 1))
	}
	if len(d.unsent) == 0 {
		d.closeStage(ctx)
	}
	if errors.Is(err, backend.ErrQueueFull) && d.isBusy() {
		return nil
	}
	return err
}

func (d *schedulerDispatcher) reconnectAndRefresh(ctx context.Context, lastErr error) error {
	if remote.IsUnreachable(lastErr) || d.login.host.Conn == nil {
		d.login.drop(lastErr)
		d.closeStage(ctx)
		if err := d.connect(ctx); err != nil {
			d.login.drop(err)
			return err
		}
	}
	return d.refreshUnsent(ctx)
}

func (d *schedulerDispatcher) isBusy() bool {
	return slices.ContainsFunc(d.tasks, func(t *task) bool {
		last, known := d.jobs[t.id]
		return known && !last.State.Ended() && !last.IsPaused
	})
}

// reportProgress tells the observer how the tasks stand, and returns how many neither wait nor run.
func (d *schedulerDispatcher) reportProgress() int {
	var tally progressTally
	for _, t := range d.tasks {
		status := d.describe(t)
		tally.add(status)
		if t.hasNews(status) {
			d.Observer.TaskChanged(d.withLastLines(status))
		}
	}
	progress := tally.progress()
	d.Observer.BatchProgress(progress)
	return len(d.tasks) - progress.Counts[job.Pending] - progress.Counts[job.Running]
}

// fetch fails only if the login node has dropped out. Results that cannot be had stay there.
func (d *schedulerDispatcher) fetch(ctx context.Context) error {
	due := map[string][]arrival{} // by the folder that has them
	for _, t := range d.tasks {
		last, known := d.jobs[t.id]
		if !known || !last.State.Ended() || last.Attempts == 0 || slices.Contains([]string{t.home.Job, t.vanished, t.replaces}, last.ID) {
			continue
		}
		due[last.results] = append(due[last.results], arrival{task: t, receipt: receipt{
			Version: homeVersion, Task: t.id, Job: last.ID, State: last.State, ExitCode: last.ExitCode, Host: d.login.target.Name,
			Attempts: last.attempts, GPUs: last.GPUs, Started: last.Started, Ended: last.Ended, Code: last.code,
		}})
	}
	d.login.unfetched = nil
	for results, all := range due {
		for arrivals := range slices.Chunk(all, fetchAtOnce) {
			err := d.login.fetchEach(ctx, d.login.host, results, arrivals)
			if remote.IsUnreachable(err) {
				return err
			}
			if err != nil && ctx.Err() == nil {
				d.login.unfetched = notFetched(err, results)
			}
		}
	}
	return nil
}

// runCleanup does so if this client has seen a task end. No job on a node can know that it is the last.
func (d *schedulerDispatcher) runCleanup(ctx context.Context) error {
	if d.file.Cleanup == "" || !slices.ContainsFunc(d.tasks, func(t *task) bool { return t.arrived }) {
		return nil
	}
	_, err := d.login.host.Run(ctx, sh.Script{
		Name: "cleanup", Text: `use_login_environment; cd && sh -c "$1" >&2`, Args: []string{d.file.Cleanup}, Timeout: time.Hour,
	})
	if _, failed := errors.AsType[*remote.ExitError](err); failed {
		d.login.warnings = append(d.login.warnings, "cleanup failed: "+err.Error())
		return nil
	}
	return err
}
