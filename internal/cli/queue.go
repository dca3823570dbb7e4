package cli

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/launch"
	"github.com/fleet/fleet/internal/launch/run"
	"github.com/fleet/fleet/internal/units"
)

func (a *app) queueCommand() command {
	return command{
		name: "queue", summary: "show everybody's waiting work, and what it waits for",
		description: `Lists what waits on each host, first in line first. A higher priority goes
first, then whoever holds fewer cards there, then whoever has less recent use
there, and then whoever has waited longer.

Example:
  fleet on machines queue`,
		run: func(ctx context.Context, _ []string) error {
			return a.withPool(ctx, func(pool *hosts.Pool) error {
				a.term.Queue(pool.Queue(ctx))
				return nil
			})
		},
	}
}

func (a *app) holdCommand() command {
	o := run.Options{IsHold: true, NoUpload: true}
	return command{
		name: "hold", arguments: "--for TIME", summary: "keep cards for your own jobs",
		description: `Claims cards on the best host, as run does, and starts nothing on them. Your own
jobs use them first, with no wait. The hold counts as your use, and ends after
TIME or with 'fleet stop'.

Examples:
  fleet on machines hold --gpus 4 --for 2h
  fleet on machines stop hold`,
		flags: slices.Concat([]cli.Flag{
			durationFlag("for", "keep the cards for `TIME`, such as 2h", &o.Timeout),
			numberFlag("gpus", "", "keep `N` cards (default 1)", 1, maxCards, &o.GPUs.Count),
		}, cardKindFlags(&o.GPUs), []cli.Flag{
			boolFlag("wait", "", "wait in the queue until a host has room", &o.Wait),
			boolFlag("queue", "", "leave the hold with the hosts, to begin when its turn comes", &o.Queue),
			priorityFlag(&o.Priority),
			idleTimeoutFlag(&o.IdleTimeout),
			textFlag("name", "", "call the hold `NAME`", &o.Name),
			dryRunFlag(&o.DryRun),
		}),
		run: func(ctx context.Context, _ []string) error {
			if o.Timeout == 0 {
				return hint.Usage(errors.New("hold needs --for"), "as in: fleet hold --gpus 2 --for 2h")
			}
			a.term.Steps = o.Wait
			return a.withPool(ctx, func(pool *hosts.Pool) error {
				results, err := run.Start(ctx, pool, o)
				a.term.Steps = false
				a.term.Held(results, o.Timeout, o.DryRun)
				return err
			})
		},
	}
}

func priorityFlag(to *job.Priority) cli.Flag {
	return parsedFlag("priority", "", "`LEVEL` in the queue: low, normal or high. A low job gives way to higher ones, and is queued again",
		func(value string) error { return to.UnmarshalText([]byte(value)) })
}

// turnFlags say how a job gets on with the others on a host.
func turnFlags(to *launch.Turn) []cli.Flag {
	return []cli.Flag{
		priorityFlag(&to.Priority),
		secondsFlag("grace", "give a low or retried job `TIME` to save its work (default 60s)", &to.Grace),
		parsedFlag("share", "", "share each card with other sharing jobs, and use `SIZE` of it, such as 6G", func(value string) (err error) {
			to.ShareMiB, err = units.ParseShare(value)
			return err
		}),
		idleTimeoutFlag(&to.IdleTimeout),
	}
}

func idleTimeoutFlag(to *time.Duration) cli.Flag {
	return parsedFlag("idle-timeout", "", "stop it once its cards have done nothing for `TIME`; 0 for never", func(value string) (err error) {
		if value == "0" {
			*to = job.NeverIdle
			return nil
		}
		*to, err = units.ParseSeconds(value)
		return err
	})
}
