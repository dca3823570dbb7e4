package cli

import (
	"context"
	"fmt"
	"strconv"

	"github.com/urfave/cli/v2"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/jobctl"
	"github.com/fleet/fleet/internal/lists"
	"github.com/fleet/fleet/internal/tunnel"
)

func (a *app) tunnelCommand() command {
	var options tunnel.Options
	return command{
		name: "tunnel", arguments: "JOB [PORT]", summary: "open a job's ports from this machine",
		description: `Forwards a local port to each port that JOB declares and to its $FLEET_PORT,
prints their URLs, and runs until Ctrl-C or the job's end. With PORT, it opens
only that port, declared or not. Give the number that the job itself listens on.
JOB is a name or id, or a service or glob that picks one job.

Examples:
  fleet run -d --name board -- 'tensorboard --logdir runs --port $FLEET_PORT'
  fleet tunnel board
  fleet on gpu1 tunnel web 7860`,
		flags:   []cli.Flag{portFlag("use the local `PORT` for the first forward (default: the job's own, if it is free)", &options.LocalPort)},
		minArgs: 1, maxArgs: 2,
		run: func(ctx context.Context, args []string) error {
			if len(args) == 2 {
				port, err := strconv.ParseUint(args[1], 10, 16)
				if err != nil || port == 0 {
					return hint.Usage(fmt.Errorf("%q is not a port", args[1]), "name one job, and after it at most one of its ports")
				}
				options.JobPort = int(port)
			}
			return a.withMeantJobs(ctx, args[0], func(pool *hosts.Pool, found []jobctl.Found) error {
				j, err := jobToTunnel(args[0], found)
				if err != nil {
					return err
				}
				return a.tunnel(ctx, pool, j, options)
			})
		},
	}
}

// jobToTunnel lets a service stand for its notebook, also while its scripts run. Of a job's ranks it returns the first.
func jobToTunnel(pattern string, found []jobctl.Found) (jobctl.Found, error) {
	withPorts := lists.Filter(found, func(j jobctl.Found) bool { return j.State == job.Running && j.Port != 0 })
	if len(withPorts) == 0 {
		return found[0], checkIsOne(pattern, "jobs", found)
	}
	return withPorts[0], checkIsOne(pattern, "notebooks or other jobs with ports", withPorts)
}

func (a *app) tunnel(ctx context.Context, pool *hosts.Pool, j jobctl.Found, options tunnel.Options) error {
	a.term.RecordJobs(jobctl.Results([]jobctl.Found{j}))
	host, err := pool.Connect(ctx, j.Host)
	if err != nil {
		return err
	}
	options.Opened = func(forwards []tunnel.Forward) { a.term.Tunnel(j.Host, j.Job, forwards) }
	options.Unanswered = func(forward tunnel.Forward) { a.term.Unanswered(j.Job, forward) }
	return fmt.Errorf("%s: %w", j.Host, tunnel.Serve(ctx, host, j.Job, options))
}
