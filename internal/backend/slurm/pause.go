package slurm

import (
	"context"

	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
)

// Pause implements backend.Scheduler. With uhold it is the user's own hold, also if the login is an operator's.
func (*Backend) Pause(ctx context.Context, host hostconn.Host, jobs []job.Job) error {
	return control(ctx, host, "uhold", jobs)
}

// Resume implements backend.Scheduler.
func (*Backend) Resume(ctx context.Context, host hostconn.Host, jobs []job.Job) error {
	return control(ctx, host, "release", jobs)
}

// control leaves aside how scontrol ends, since it fails for a job that has just ended.
func control(ctx context.Context, host hostconn.Host, action string, jobs []job.Job) error {
	var ids []string
	for _, j := range jobs {
		if j.Scheduled.ID != "" {
			ids = append(ids, j.Scheduled.ID)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	_, err := host.Run(ctx, script(host, sh.Script{
		Name: "scontrol", Text: `for id; do slurm scontrol "$action" "$id"; done; exit 0`,
		Vars: []sh.Var{{Name: "action", Value: action}}, Args: foldIDs(ids),
	}))
	return err
}
