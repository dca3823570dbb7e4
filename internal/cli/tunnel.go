package cli

import (
	"context"
	"fmt"
	"net/url"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/fleet/fleet/fleet"
	"github.com/fleet/fleet/internal/hint"
)

func (a *app) tunnelCommand() command {
	var port int
	return command{
		name: "tunnel", arguments: "JOB", summary: "open a job's notebook from this machine",
		description: `Forwards a local port to the notebook of JOB, prints its URL, and runs until
Ctrl-C. JOB is a name, or a service or glob that picks one notebook.

Example:
  fleet on gpu1 tunnel alice_lab_notebook_0`,
		flags:   []cli.Flag{portFlag("listen on the local `PORT` (default: the job's own, if it is free)", &port)},
		minArgs: 1, maxArgs: 1,
		run: func(ctx context.Context, patterns []string) error {
			return a.withJobs(ctx, fleet.Selector{}, patterns, func(f *fleet.Fleet, listed jobList) error {
				if countJobs(listed, anyJob) == 0 {
					return a.noMatch(listed, patterns)
				}
				a.term.RecordJobs(listed)
				host, job, err := onlyNotebook(listed, patterns[0])
				if err != nil {
					return err
				}
				tunnel, err := f.Tunnel(ctx, host, job, port)
				if err != nil {
					return fmt.Errorf("%s: %w", host, err)
				}
				address := fmt.Sprintf("http://127.0.0.1:%d/", tunnel.Port)
				if tunnel.Token != "" {
					address += "?token=" + url.QueryEscape(tunnel.Token)
				}
				a.term.Tunnel(host, job, address)
				return tunnel.Serve(ctx)
			})
		},
	}
}

func onlyNotebook(listed jobList, pattern string) (host string, job fleet.Job, err error) {
	var choices []string
	for _, result := range keepJobs(listed, func(j fleet.Job) bool { return j.State == fleet.JobRunning && j.Port != 0 }) {
		for _, j := range result.Value {
			host, job, choices = result.Host, j, append(choices, j.Name+" on "+result.Host)
		}
	}
	switch len(choices) {
	case 0:
		err = hint.With(fmt.Errorf("%s is not a running job with a notebook port", pattern), "a service deployed with neither --script nor --no-port has one")
	case 1:
	default:
		err = hint.Usage(fmt.Errorf("%s matches several notebooks:\n%s", pattern, strings.Join(choices, "\n")), "name one, as in: fleet on %s tunnel %s", host, job.Name)
	}
	return host, job, err
}
