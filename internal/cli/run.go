package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"

	"github.com/urfave/cli/v2"

	"github.com/fleet/fleet/internal/edits"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/launch/run"
)

func (a *app) runCommand() command {
	var line runLine
	return command{
		name: "run", arguments: "-- COMMAND", summary: "run one job on the best host",
		description: `Uploads the project, claims cards on the least loaded host, runs COMMAND there,
shows its output and returns its exit code. Ctrl-C stops the job; a lost
connection does not.

Quote the command to use pipes or variables: fleet run -- 'a | b'. Unquoted, it
runs with no shell.

With --nodes it starts on N hosts at once, or not at all. Each gets the
variables that torchrun reads, and a rank that fails stops the others.

Examples:
  fleet on machines run -- python train.py --lr 0.1
  fleet on machines run --gpus 2 --wait --detach -- 'make data && ./train'
  fleet on machines run -t -- python -m pdb train.py
  fleet on machines run --queue --priority low -- python train.py
  fleet on machines run -d --timeout 4h --retries 9 -- python train.py
  fleet on machines run --image pytorch/pytorch -- python train.py
  fleet on machines run --nodes 2 --gpus 8 -- torchrun train.py`,
		flags: append([]cli.Flag{
			boolFlag("tty", "t", "give the job a terminal, for pdb or a REPL", &line.hasTerminal),
			numberFlag("retries", "", "run it up to `N` more times if it fails or runs out of time", 0, job.MostRetries, &line.Retries),
			notifyFlag(&line.Notify),
		}, line.flags()...),
		maxArgs: many, takesRest: true,
		run: func(ctx context.Context, args []string) error {
			if len(args) > 0 {
				return hint.Usage(errors.New("the command goes after '--'"), "as in: fleet run -- %s", strings.Join(args, " "))
			}
			return a.start(ctx, line)
		},
	}
}

// A runLine is what the flags of run and shell say.
type runLine struct {
	run.Options
	detach, hasTerminal, isShell bool
}

func (o *runLine) flags() []cli.Flag {
	return slices.Concat([]cli.Flag{
		boolFlag("detach", "d", "return once the job has started", &o.detach),
		boolFlag("wait", "", "wait in the queue until a host has room", &o.Wait),
		boolFlag("queue", "", "leave the job with the hosts, which start it when its turn comes", &o.Queue),
		textFlag("after", "", "queue it on the host of `JOB`, to start once that has succeeded", &o.After),
		countFlag("nodes", "", "run on `N` hosts at once, with --gpus on each", &o.Nodes),
		textFlag("master-addr", "", "with --nodes, the first host's `ADDRESS`, or a subnet", &o.MasterAddr),
		textFlag("name", "", "call the job `NAME`", &o.Name),
		secondsFlag("timeout", "stop the job after `TIME`", &o.Timeout),
		textFlag("image", "", "run in a container of `IMAGE`, with the project at /workspace", &o.Image),
		listFlag("volume", "", "with --image, mount the host's `SOURCE:TARGET`", &o.Volumes),
		textFlag("service", "", "run in the Compose service `NAME`", &o.Service),
		listFlag("env", "e", "set `NAME=VALUE`; NAME alone takes your shell's", &o.Env),
	}, cardFlags(&o.GPUs, &o.NoGPU), turnFlags(&o.Turn), []cli.Flag{
		boolFlag("no-upload", "", "upload nothing, and start in your home there", &o.NoUpload),
		maxUploadFlag(&o.MaxUpload),
		textFlag("partition", "", "on Slurm, run in the partition `NAME`", &o.Slurm.Partition),
		textFlag("time", "", "on Slurm, ask for `TIME`, such as 2h or 1-12:00", &o.Slurm.Time),
		listFlag("sbatch", "", "on Slurm, pass `FLAG` to sbatch, as in --sbatch=--mem=32G", &o.Slurm.Flags),
		listFlag("module", "", "on Slurm, load the module `NAME`", &o.Slurm.Modules),
		probeFlag(&o.Probe),
		dryRunFlag(&o.DryRun),
	})
}

// start runs the command of the line as a new job.
func (a *app) start(ctx context.Context, o runLine) (err error) {
	o.Command = a.line.rest
	o.OnUpload = a.term.WouldUpload
	o.Dir, err = os.Getwd()
	if err != nil {
		return err
	}
	if err := checkCardFlags(o.GPUs, o.NoGPU); err != nil {
		return err
	}
	if err := inheritEnv(o.Env); err != nil {
		return err
	}
	a.attached = !o.detach && !o.Queue && o.After == "" && !o.DryRun
	if o.hasTerminal && a.attached && !a.term.CanLend() {
		return hint.Usage(errors.New("this job needs a terminal, and fleet has a pipe or --json"),
			"run it in one, or add --detach and later run 'fleet attach'")
	}
	o.WillAttach = true           // if only to see that it does not die at once
	o.SkipStragglers = a.attached // the job's output must not wait, and the exit code is the job's
	a.term.Steps = o.Wait
	return a.withPool(ctx, func(pool *hosts.Pool) error {
		if o.hasTerminal {
			o.Terminal = new(a.term.Describe())
			o.Terminal.IsShell = o.isShell
			o.Terminal.Origin = edits.Origin(pool.Config)
		}
		return a.runJob(ctx, pool, o.Options)
	})
}

func (a *app) runJob(ctx context.Context, pool *hosts.Pool, o run.Options) error {
	ctrlC := make(chan os.Signal, 1)
	signal.Notify(ctrlC, os.Interrupt)
	// Stop waits for a signal that is being delivered, and leaves a second Ctrl-C its usual effect.
	pressedCtrlC := sync.OnceValue(func() bool {
		signal.Stop(ctrlC)
		return len(ctrlC) > 0
	})
	context.AfterFunc(ctx, func() { pressedCtrlC() })
	results, err := run.Start(ctx, pool, o)
	a.term.Steps = false
	a.term.Ran(results, a.attached, o.DryRun)
	for _, result := range results {
		if len(result.Value) > 0 && !o.DryRun {
			a.jobNames.Started(result.Host, result.Value)
		}
	}
	how := followOptions{timeout: o.Timeout, mayHaveTerminal: o.Terminal != nil, stops: pressedCtrlC}
	i := slices.IndexFunc(results, func(r hosts.Result[[]job.Job]) bool { return r.Status == hosts.OK })
	switch {
	case i < 0 || o.DryRun || results[i].Value[0].WillRunAs != "":
		return err
	case results[i].Value[0].Node != nil && a.attached:
		return a.attachRanks(ctx, pool, results, how)
	case results[i].Value[0].Node != nil:
		return a.checkRanksStart(ctx, pool, results)
	case a.attached:
		return a.attach(ctx, pool, results[i], how)
	}
	return a.checkStart(ctx, pool, results[i])
}
