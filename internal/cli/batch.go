package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/fleet/fleet/internal/batch"
	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/dpdispatcher"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/textfile"
	"github.com/fleet/fleet/internal/view"
	"github.com/fleet/fleet/remote"
)

func (a *app) batchCommand() command {
	var (
		o     batch.Options
		parts dpdispatcher.Files
	)
	return command{
		name: "batch", arguments: "FILE", summary: "run many tasks over cards as they come free",
		description: `Runs the tasks of FILE on the hosts as cards come free. They go on if this
command ends. Results are fetched to results/BATCH/TASK/. Run the same command
again to resume: no finished task is repeated. FILE is TOML:

  command = "python train.py --lr {lr}"
  outputs = ["ckpt/*"]
  [matrix]
  lr = [0.1, 0.01]

On a Slurm login node the tasks go to sbatch. To run a dpdispatcher submission,
give its .json as FILE, or use --machine, --resources and --tasks.

Examples:
  fleet on machines batch sweep.toml
  fleet on machines batch sweep.toml --detach
  fleet on machines batch sweep.toml --retry-failed
  fleet batch submission.json`,
		flags: []cli.Flag{
			boolFlag("detach", "d", "return once every task is on a host", &o.Detach),
			boolFlag("status", "", "list the tasks, and change nothing", &o.Status),
			boolFlag("retry-failed", "", "run failed and stopped tasks again, with today's code", &o.RetryFailed),
			boolFlag("cancel", "", "stop the tasks on these hosts, and start no more there", &o.Cancel),
			boolFlag("pause", "", "start no more tasks until the batch is run again", &o.Pause),
			boolFlag("fresh", "", "cancel, and run every task again", &o.Fresh),
			boolFlag("mix", "", "run new tasks with today's code, even if earlier ones had other code", &o.Mix),
			textFlag("resources", "", "read dpdispatcher's resources from `FILE`", &parts.Resources),
			listFlag("tasks", "", "read dpdispatcher's tasks from `FILE`", &parts.Tasks),
			notifyFlag(&o.Notify),
			maxUploadFlag(&o.MaxUpload),
			dryRunFlag(&o.DryRun),
		},
		maxArgs: 1,
		run: func(ctx context.Context, args []string) error {
			if err := o.Check(); err != nil {
				return err
			}
			if a.sudo {
				return batch.ErrSudo
			}
			name := ""
			if len(args) > 0 {
				name = args[0]
			}
			file, err := a.readBatch(name, parts)
			if err != nil {
				return err
			}
			again := a.resumeCommand(args, parts)
			a.term.Steps = !o.DryRun && !o.Status
			return a.withPool(ctx, func(pool *hosts.Pool) error {
				o.Hosts = a.hostReloader(pool.Config)
				o.Observer = a.term
				outcome, err := batch.Run(ctx, pool, file, o)
				if outcome == nil {
					return err
				}
				a.term.Batch(outcome, o.Status || o.DryRun, o.DryRun)
				if err != nil {
					return err
				}
				if outcome.IsPaused && (o.Pause || o.Status) {
					a.term.Note("the batch is paused: tasks that run go on, and '%s' lets the others start", again)
				}
				if o.DryRun || o.Cancel || o.Pause {
					return nil
				}
				if o.Detach && a.report.Count(hosts.OK) > 0 || ctx.Err() != nil {
					a.term.Note("the tasks go on; '%s' follows them and fetches their results, and --cancel stops them", again)
				}
				followed := !o.Status && !o.Detach
				return batchVerdict(outcome, again, followed, a.report.Count(hosts.Unreachable) > 0)
			})
		},
	}
}

func (a *app) readBatch(name string, parts dpdispatcher.Files) (*batch.File, error) {
	isJSON := strings.EqualFold(filepath.Ext(name), ".json")
	hasParts := parts.Resources != "" || len(parts.Tasks) > 0
	switch {
	case name == "" && !hasParts && a.machineFile == "":
		return nil, hint.Usage(errors.New("batch needs FILE"), "as in: fleet batch sweep.toml")
	case name != "" && !isJSON && hasParts:
		return nil, hint.Usage(fmt.Errorf("--resources and --tasks do not go with %s", name),
			"leave them out, or give dpdispatcher's JSON as FILE")
	case name != "" && !isJSON:
		return batch.Read(name)
	}
	parts.Submission, parts.Machine = name, a.machineFile
	submission, err := dpdispatcher.Read(parts)
	if err != nil {
		return nil, err
	}
	config, err := a.loadConfig()
	if err != nil {
		return nil, err
	}
	a.useMachine(submission.Machine)
	for _, warning := range submission.Warnings {
		a.term.Warn(warning)
	}
	return batch.FromSubmission(submission, config.Root)
}

// resumeCommand returns the command that resumes the batch.
func (a *app) resumeCommand(args []string, parts dpdispatcher.Files) string {
	words := []string{"fleet"}
	if len(a.include) > 0 && !a.hostsImplied {
		words = append(words, "on", strings.Join(a.include, ","))
	}
	words = append(append(words, "batch"), args...)
	add := func(flag string, values ...string) {
		for _, value := range values {
			if value != "" {
				words = append(words, flag, value)
			}
		}
	}
	add("-x", a.exclude...)
	add("--hostfile", a.hostFiles...)
	add("--config", a.configFile)
	add("-F", a.ssh.ConfigFile)
	add("-l", a.ssh.User)
	add("-i", a.ssh.IdentityFiles...)
	add("-J", a.ssh.Jump)
	add("--machine", a.machineFile)
	add("--resources", parts.Resources)
	add("--tasks", parts.Tasks...)
	return batch.QuoteWords(words)
}

// hostReloader returns a function that reads the configuration again. It refuses a file that an editor has only half saved.
func (a *app) hostReloader(first *config.Config) func() (*config.Config, []remote.Target, error) {
	file := cmp.Or(a.configFile, filepath.Join(first.Root, config.FileName))
	isBlank := func() bool {
		text, _ := textfile.ReadBytes(file) // a missing file is blank too
		return len(bytes.TrimSpace(text)) == 0
	}
	wasBlank := isBlank()
	return func() (*config.Config, []remote.Target, error) {
		if !wasBlank && isBlank() {
			return nil, nil, fmt.Errorf("%s is empty or missing", file)
		}
		config, targets, err := a.loadHosts()
		if config != nil && len(a.include) == 0 && config.Default == "" && first.Default != "" {
			return nil, nil, fmt.Errorf("%s no longer has a default", file)
		}
		return config, targets, err
	}
}

// batchVerdict returns the error that the tasks' states call for. followed says that the command waited for their end.
func batchVerdict(o *batch.Outcome, again string, followed, unreachable bool) error {
	var failed, open int
	for _, task := range o.Tasks {
		switch {
		case task.State == job.Failed, followed && task.State == job.Stopped:
			failed++
		case task.State == job.Unknown, followed && (task.State != job.Done || task.Results == ""):
			open++
		}
	}
	unfinished := fmt.Errorf("the end or the results of %s were not seen", view.Count(open, "task"))
	switch {
	case followed && o.IsPaused:
		return hint.With(fmt.Errorf("the batch is paused, with %s left", view.Count(open, "task")), "'%s' resumes it", again)
	case failed > 0:
		return hint.With(fmt.Errorf("%d of %s did not succeed", failed, view.Count(len(o.Tasks), "task")),
			"'%s --retry-failed' runs them again", again)
	case open > 0 && unreachable:
		return hint.With(&remote.UnreachableError{Err: unfinished}, "run the command again when all hosts answer")
	case open > 0:
		return hint.With(unfinished, "--status says why for each, and --fresh runs all tasks again")
	}
	return nil
}
