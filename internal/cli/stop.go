package cli

import (
	"context"
	"time"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/jobctl"
)

const defaultGrace = 10 * time.Second

type stopOptions struct {
	selector    jobctl.Selector
	grace       time.Duration
	yes, dryRun bool
}

func (a *app) stopCommand() command {
	o := &stopOptions{grace: defaultGrace}
	c := a.endingCommand(o)
	c.name, c.summary = "stop", "ask jobs to end, and free their cards"
	c.description = `Sends SIGTERM, and SIGKILL after --timeout. The cards are free when it returns,
and logs and results stay.
` + aboutJobs + `

Examples:
  fleet on machines stop train --script fit
  fleet on gpu1 stop 'alice_train_*' --timeout 2m`
	c.flags = append(c.flags, secondsFlag("timeout", "kill a job that has not ended after `TIME` (default 10s)", &o.grace))
	return c
}

func (a *app) killCommand() command {
	c := a.endingCommand(new(stopOptions))
	c.name, c.summary = "kill", "end jobs at once, and free their cards"
	c.description = `Sends SIGKILL. The cards are free when it returns, and logs and results stay.
` + aboutJobs + `

Example:
  fleet on machines kill train`
	return c
}

func (a *app) endingCommand(o *stopOptions) command {
	return command{
		arguments: "JOBS", minArgs: 1, maxArgs: many,
		flags: append(selectorFlags(&o.selector), yesFlag(&o.yes), dryRunFlag(&o.dryRun)),
		run: func(ctx context.Context, patterns []string) error {
			return a.withJobs(ctx, &o.selector, patterns, func(pool *hosts.Pool) error { return a.stop(ctx, pool, *o) })
		},
	}
}
