package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/fleet/fleet/internal/execute"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
)

type execFlags struct {
	execute.Options
	fold, noPrefix, noStdin bool
}

func (a *app) execCommand() command {
	var o execFlags
	return command{
		name: "exec", arguments: "-- COMMAND", summary: "run a command on every host",
		description: `Runs a command on every host, and shows its lines as they come. A pipe or file
on stdin goes to every host. Ctrl-C ends the command on the hosts too.

Quote the command to use pipes or variables: fleet exec -- 'a | b'. Unquoted, it
runs with no shell.

Examples:
  fleet on machines exec -- nvidia-smi -L
  fleet on machines exec -b -- 'df -h /scratch | tail -1'
  fleet on machines exec --sudo --timeout 10m -- bash -s < setup.sh`,
		flags: []cli.Flag{
			boolFlag("fold", "b", "wait, and show hosts with equal output once", &o.fold),
			secondsFlag("timeout", "end the command on a host after `TIME`", &o.Timeout),
			boolFlag("detach", "d", "leave it running, with its output in a file on each host", &o.Detach),
			textFlag("outdir", "", "write the output to HOST.out and HOST.err in `DIR`", &o.OutDir),
			boolFlag("no-stdin", "n", "do not read stdin", &o.noStdin),
			boolFlag("no-prefix", "", "leave out the host before each line", &o.noPrefix),
			dryRunFlag(&o.DryRun),
		},
		maxArgs: many, takesRest: true,
		run: func(ctx context.Context, _ []string) error {
			if err := o.check(a.line); err != nil {
				return err
			}
			if o.Detach && o.Stdin != nil {
				a.term.Warn("a detached command gets no input; pass -n to silence this warning")
			}
			streams := !o.fold && !o.Detach && !a.term.JSON && o.OutDir == ""
			a.noProgress = streams && a.term.Piped()
			return a.withPool(ctx, func(pool *hosts.Pool) error {
				v := a.term.ExecView(pool.Names())
				v.Fold = o.fold
				v.NoPrefix = o.noPrefix
				v.Quiet = o.OutDir != ""
				o.Output = v.Output
				a.finish = v.Finish
				if o.DryRun {
					v.Planned(execute.Run(ctx, pool, o.Options), a.describeCommand(o.Command))
					return nil
				}
				if o.OutDir != "" {
					if err := os.MkdirAll(o.OutDir, 0o777); err != nil {
						return hint.Usage(err, "give --outdir a folder that you may write to")
					}
				}
				return v.Show(execute.Run(ctx, pool, o.Options))
			})
		},
	}
}

func (o *execFlags) check(line commandLine) error {
	const form = "as in: fleet on gpu1 exec -- ls -l"
	o.Command = slices.Concat(line.arguments, line.rest)
	switch {
	// Without "--", fleet would take the -d of "exec ls -d" for its own.
	case line.flagFollowsArgument || len(line.arguments) > 0 && len(line.rest) > 0:
		return hint.Usage(errors.New("the command goes after '--'"), form)
	case len(o.Command) == 0 || strings.TrimSpace(o.Command[0]) == "":
		return hint.Usage(errors.New("exec needs a command"), form)
	case o.Detach && (o.fold || o.OutDir != ""):
		return hint.Usage(errors.New("--detach leaves the output on the hosts, so it goes with neither -b nor --outdir"), "leave one of them out")
	case !o.noStdin:
		o.Stdin = pipedStdin()
	}
	return nil
}

// pipedStdin is nil for a terminal and for /dev/null.
func pipedStdin() io.Reader {
	if info, err := os.Stdin.Stat(); err != nil || isNullDevice(info) || term.IsTerminal(int(os.Stdin.Fd())) {
		return nil
	}
	return os.Stdin
}

func isNullDevice(info os.FileInfo) bool {
	null, err := os.Stat(os.DevNull)
	return err == nil && os.SameFile(info, null)
}

func (a *app) describeCommand(words []string) string {
	text := job.Spec{Command: words}.ShellText()
	if a.sudo {
		return "as root: " + text
	}
	return text
}
