package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/launch/run"
	"github.com/fleet/fleet/internal/records"
)

func (a *app) rerunCommand() command {
	var (
		o      run.Options
		detach bool
	)
	return command{
		name: "rerun", arguments: "JOB", summary: "run a job again, from its frozen code",
		description: `Runs a job or a batch's task again as a new job, with the same command, code,
environment or image, and GPU request. Your edits since then are not used. It
runs on the same host if that is in SET. It gets today's .env, and variables
that were given with -e must be given again. Otherwise it is like 'fleet run'.
` + aboutRecordedJob + `

Examples:
  fleet on machines rerun 3f9c0a
  fleet on machines rerun sweep/lr=0.1 -e SEED=2 --queue`,
		flags: []cli.Flag{
			boolFlag("detach", "d", "return once the job has started", &detach),
			boolFlag("wait", "", "wait in the queue until the host has room", &o.Wait),
			boolFlag("queue", "", "leave the job with the host, which starts it when its turn comes", &o.Queue),
			textFlag("name", "", "call the job `NAME`", &o.Name),
			listFlag("env", "e", "set `NAME=VALUE`; NAME alone takes your shell's", &o.Env),
			notifyFlag(&o.Notify),
			probeFlag(&o.Probe),
			dryRunFlag(&o.DryRun),
		},
		minArgs: 1, maxArgs: 1,
		run: func(ctx context.Context, args []string) error {
			if err := inheritEnv(o.Env); err != nil {
				return err
			}
			return a.withRecord(ctx, args[0], func(pool *hosts.Pool, earlier records.Entry) error {
				if pool != nil {
					return a.rerun(ctx, pool, earlier, o, detach)
				}
				if earlier.Host != "" {
					a.fallBackOn([]string{earlier.Host})
				}
				return a.withPool(ctx, func(pool *hosts.Pool) error { return a.rerun(ctx, pool, earlier, o, detach) })
			})
		},
	}
}

func (a *app) rerun(ctx context.Context, pool *hosts.Pool, earlier records.Entry, o run.Options, detach bool) error {
	if spec := earlier.Spec(); spec != nil && spec.Terminal != nil {
		o.Terminal = new(a.term.Describe())
	}
	o, fromDotenv, err := o.Repeating(pool.Config, earlier)
	if err != nil {
		return err
	}
	a.attached = !detach && !o.Queue && o.After == "" && !o.DryRun
	if o.Terminal != nil && a.attached && !a.term.CanLend() {
		return hint.Usage(errors.New(earlier.Job.Name+" had a terminal, and fleet has a pipe or --json"), "run it in one, or add --detach")
	}
	pool, err = run.HostsToRepeatOn(ctx, pool, earlier)
	if err != nil {
		return err
	}
	if len(fromDotenv) > 0 {
		a.term.Note("from today's .env: %s", strings.Join(fromDotenv, ", "))
	}
	o.SkipStragglers = a.attached
	a.term.Steps = o.Wait
	return a.runJob(ctx, pool, o)
}

// fallBackOn selects these hosts if neither the command line nor the configuration names any.
func (a *app) fallBackOn(names []string) {
	if cfg, err := a.loadConfig(); err == nil && cfg.Default == "" && !a.namesHosts() {
		a.include = names
	}
}
