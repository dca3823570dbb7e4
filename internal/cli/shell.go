package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/fleet/fleet/internal/enter"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/jobctl"
	"github.com/fleet/fleet/internal/view"
)

func (a *app) shellCommand() command {
	line := runLine{hasTerminal: true, isShell: true}
	flags := line.flags()
	return command{
		name: "shell", arguments: "[JOB] [-- COMMAND]", summary: "open a terminal on free cards, or inside a job",
		description: `Claims cards as run does, and opens a shell there, in a copy of the project that
follows your edits. COMMAND takes the place of bash. 'exit' frees the cards.

To leave the shell running, press Enter, then ~ and a dot. It also survives a
lost connection. 'fleet attach shell' brings it back.

With JOB, it opens a shell or runs COMMAND inside that running job, with its
folder, cards and variables. The job goes on when that ends.

Examples:
  fleet on machines shell
  fleet on machines shell --gpus 2 --wait --image pytorch/pytorch
  fleet on machines shell alice_run_train_0 -- nvidia-smi`,
		flags:   flags,
		maxArgs: 1, takesRest: true,
		run: func(ctx context.Context, args []string) error {
			if len(args) == 0 {
				return a.start(ctx, line)
			}
			if name := a.firstGivenOf(flags); name != "" {
				return hint.Usage(fmt.Errorf("%s is for a new shell, and %s has its cards and variables already", name, args[0]),
					"leave out %s, or else %s", name, args[0])
			}
			if a.term.JSON {
				return hint.Usage(errors.New("a shell inside a job has no JSON to print"), "leave out --json")
			}
			a.attached = true
			return a.withOneJob(ctx, args[0], func(pool *hosts.Pool, found []jobctl.Found) error { return a.enter(ctx, pool, found[0]) })
		},
	}
}

// firstGivenOf returns the first of flags that the command line has, or "".
func (a *app) firstGivenOf(flags []cli.Flag) string {
	for _, given := range a.line.flags {
		name, _, _ := strings.Cut(given, "=")
		if findFlag(flags, strings.TrimPrefix(name, "--")) != nil {
			return name
		}
	}
	return ""
}

// enter runs the line's command, or a shell, within j.
func (a *app) enter(ctx context.Context, pool *hosts.Pool, j jobctl.Found) error {
	if err := enter.Check(j.Job); err != nil {
		return err
	}
	conn, err := pool.Connect(ctx, j.Host)
	if err != nil {
		return fmt.Errorf("%s: %w", j.Host, err)
	}
	code, err := a.runWithin(ctx, conn, j.Job, job.Spec{Command: a.line.rest}.ShellText())
	if errors.Is(err, view.ErrLeft) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("%s: %w", j.Host, err)
	}
	a.jobCode = &code
	return nil
}

func (a *app) runWithin(ctx context.Context, conn hostconn.Host, j job.Job, text string) (code int, err error) {
	if !a.term.CanLend() {
		if text == "" {
			text = job.ScriptShell
		}
		stdout, stderr, _ := a.term.JobOutput("", j)
		return enter.Run(ctx, conn, j, enter.Command{Text: text, Stdin: os.Stdin, Stdout: stdout, Stderr: stderr})
	}
	err = a.term.Lend(ctx, func(ctx context.Context, lent *view.JobTerminal) (err error) {
		terminal := &enter.Terminal{Terminal: a.term.Describe(), Resizes: lent.Resizes}
		code, err = enter.Run(ctx, conn, j, enter.Command{Text: text, Terminal: terminal, Stdin: lent.Keys, Stdout: lent, Stderr: lent})
		return err
	})
	return code, err
}
