package batch

import (
	"context"
	"errors"
	"fmt"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
)

func (j scheduledJob) isPaused() bool { return j.IsPaused }

func (j scheduledJob) mayStart() bool { return j.State == job.Pending && !j.IsPaused }

func (d *schedulerDispatcher) isPaused() bool { return len(d.jobsThat(scheduledJob.isPaused)) > 0 }

func (d *schedulerDispatcher) pause(ctx context.Context) error {
	if len(d.jobs) == 0 {
		return hint.Usage(errors.New("this cluster does not have the batch "+d.file.Name), "name its hosts with 'fleet on SET'")
	}
	d.login.step("pause")
	if err := d.scheduler.Pause(ctx, d.login.host, d.jobsThat(scheduledJob.mayStart)); err != nil {
		return err
	}
	return d.checkNoneIs(ctx, scheduledJob.mayStart, "held")
}

// resume lets the tasks of a paused batch start.
func (d *schedulerDispatcher) resume(ctx context.Context) error {
	paused := d.jobsThat(scheduledJob.isPaused)
	if len(paused) == 0 {
		return nil
	}
	if err := d.scheduler.Resume(ctx, d.login.host, paused); err != nil {
		return err
	}
	return d.checkNoneIs(ctx, scheduledJob.isPaused, "released")
}

// checkNoneIs reads the queue, which alone tells whether the scheduler has done as it was asked.
func (d *schedulerDispatcher) checkNoneIs(ctx context.Context, isLeft func(scheduledJob) bool, done string) error {
	if err := d.refresh(ctx); err != nil {
		return err
	}
	if left := len(d.jobsThat(isLeft)); left > 0 {
		err := fmt.Errorf("%s has not %s %d of the tasks", d.scheduler.Capabilities().Scheduler, done, left)
		return hint.With(err, "run the command again; --status shows what they wait for")
	}
	return nil
}
