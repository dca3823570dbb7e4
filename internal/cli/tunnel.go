package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/urfave/cli/v2"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/jobctl"
	"github.com/fleet/fleet/internal/tunnel"
)

func (a *app) tunnelCommand() command {
	var options tunnel.Options
	return command{
		name: "tunnel", arguments: "JOB [PORT]", summary: "open a job's ports from this machine",
		description: `Forwards a local port to each port that JOB publishes, prints their URLs, and
runs until Ctrl-C. JOB is a name, or a service or glob that picks one job with
ports. PORT opens only that port, as it is numbered inside the container.

Examples:
  fleet on gpu1 tunnel alice_lab_notebook_0
  fleet on gpu1 tunnel web 7860`,
		flags:   []cli.Flag{portFlag("listen on the local `PORT` for the first one (default: the job's own, if it is free)", &options.LocalPort)},
		minArgs: 1, maxArgs: 2,
		run: func(ctx context.Context, args []string) error {
			if len(args) == 2 {
				port, err := strconv.ParseUint(args[1], 10, 16)
				if err != nil || port == 0 {
					return hint.Usage(fmt.Errorf("%q is not a port", args[1]), "name one job, and after it at most one of its ports")
				}
				options.JobPort = int(port)
			}
			var selector jobctl.Selector
			return a.withJobs(ctx, &selector, args[:1], func(pool *hosts.Pool) error { return a.tunnel(ctx, pool, selector, options) })
		},
	}
}

// tunnel serves the job of the first hosts to answer with one.
func (a *app) tunnel(ctx context.Context, pool *hosts.Pool, selector jobctl.Selector, options tunnel.Options) error {
	var (
		first  sync.Once
		served error
	)
	listed := jobctl.ActOnJobs(ctx, pool, selector, func(turn jobctl.Turn) jobList {
		if countJobs(turn.Listed, hasPorts) > 0 {
			first.Do(func() { served = a.serveTunnel(ctx, turn, selector.Patterns[0], options) })
		}
		return turn.Listed
	})
	if countJobs(listed, anyJob) == 0 {
		return a.noMatch(ctx, pool, selector, listed)
	}
	a.term.RecordJobs(listed)
	if countJobs(listed, hasPorts) == 0 {
		_, _, err := onlyJobWithPorts(listed, selector.Patterns[0])
		return err
	}
	return served
}

func (a *app) serveTunnel(ctx context.Context, turn jobctl.Turn, pattern string, options tunnel.Options) error {
	host, job, err := onlyJobWithPorts(turn.Listed, pattern)
	if err != nil {
		return err
	}
	opened, err := tunnel.Open(ctx, turn.Pool, host, job, options)
	if err != nil {
		return fmt.Errorf("%s: %w", host, err)
	}
	a.term.Tunnel(host, job, opened.Forwards)
	return opened.Serve(ctx)
}

func hasPorts(j job.Job) bool { return j.State == job.Running && j.Port != 0 }

func onlyJobWithPorts(listed jobList, pattern string) (host string, job job.Job, err error) {
	var choices []string
	for _, result := range keepJobs(listed, hasPorts) {
		for _, j := range result.Value {
			host, job = result.Host, j
			choices = append(choices, j.Name+" on "+result.Host)
		}
	}
	switch len(choices) {
	case 0:
		err = hint.With(fmt.Errorf("%s is not a running job with a notebook port, or with ports in its compose file", pattern),
			"list the port under the service's 'ports', and deploy without --no-port; for other jobs, use ssh -L")
	case 1:
	default:
		err = hint.Usage(fmt.Errorf("%s matches several notebooks or other jobs with ports:\n%s", pattern, strings.Join(choices, "\n")),
			"name one, as in: fleet on %s tunnel %s", host, job.Name)
	}
	return host, job, err
}
