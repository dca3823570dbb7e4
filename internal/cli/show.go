package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/fleet/fleet/internal/batch"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/jobctl"
	"github.com/fleet/fleet/internal/records"
	spoolclient "github.com/fleet/fleet/internal/spool/client"
)

const aboutRecordedJob = `JOB is a name or id, BATCH/TASK, or a folder of results that has been fetched.`

func (a *app) showCommand() command {
	var asPatch bool
	return command{
		name: "show", arguments: "JOB", summary: "tell what a job ran, where, and how it ended",
		description: `Shows a job's command, git commit, uncommitted changes, code digest,
environment, host, cards and times, and why it ended. Its variables are listed
by name only. If JOB is a folder, no host is asked.
` + aboutRecordedJob + `

Examples:
  fleet on machines show 3f9c0a
  fleet show results/sweep/lr=0.1
  fleet show results/sweep/lr=0.1 --patch | git apply`,
		flags:   []cli.Flag{boolFlag("patch", "", "print only the uncommitted changes, for git apply", &asPatch)},
		minArgs: 1, maxArgs: 1,
		run: func(ctx context.Context, args []string) error {
			if asPatch && a.term.JSON {
				return hint.Usage(errors.New("--patch and --json both say what to print"), "leave --patch out; the JSON has the patch")
			}
			return a.withRecord(ctx, args[0], func(_ *hosts.Pool, e records.Entry) error {
				if asPatch {
					return a.showPatch(e)
				}
				a.term.Show(e)
				return nil
			})
		},
	}
}

func (a *app) showPatch(e records.Entry) error {
	spec := e.Spec()
	if spec == nil || spec.Stage == nil || spec.Stage.Git == nil {
		return hint.None(fmt.Errorf("%s has no git commit on record, so there is no patch", e.Job.Name))
	}
	git := spec.Stage.Git
	switch {
	case git.Changed > 0 && e.Patch == nil:
		return hint.With(fmt.Errorf("the patch of %s is gone", e.Job.Name), "it lies beside each fetched record, as %s", job.PatchFile)
	case len(git.LeftOut) > 0 || git.Incomplete != "":
		a.term.Warn("the patch leaves out some changes; 'fleet show' lists them")
	case git.Changed == 0:
		a.term.Note("%s ran the commit %s with no changes", e.Job.Name, git.Commit)
	}
	a.term.Patch(e.Patch)
	return nil
}

// withRecord finds the job that name means: in a fetched folder, among the fetched results by its id, or on the hosts.
// work gets no pool if the record is a fetched one.
func (a *app) withRecord(ctx context.Context, name string, work func(*hosts.Pool, records.Entry) error) error {
	cfg, err := a.loadConfig()
	if err != nil {
		return err
	}
	withFile := func(file string) error {
		e, err := records.ReadFile(file)
		if err != nil {
			return err
		}
		return work(nil, e)
	}
	if file := records.Locate(name, cfg.ResultsDir()); file != "" {
		return withFile(file)
	}
	if info, err := os.Stat(name); err == nil && info.IsDir() && strings.Contains(name, string(os.PathSeparator)) {
		return hint.Usage(fmt.Errorf("%s has no %s", name, job.RecordFile),
			"name the folder of a task or of a job, or a file in results/HOST/%s/", records.SavedFolder)
	}
	// A job that has ended and been fetched is the same on its host, which may be gone or cleaned.
	if files := records.Search(name, cfg.ResultsDir()); len(files) == 1 {
		return withFile(files[0])
	}
	switch {
	case batch.FindStartedFile(cfg.Root, strings.TrimSuffix(name, ".toml")) != "":
		return errIsBatch(strings.TrimSuffix(name, ".toml"))
	case strings.Contains(name, "=") && !strings.Contains(name, "/"):
		return hint.Usage(fmt.Errorf("%s names no job", name), "name a task with its batch, as in: sweep/%s", name)
	}
	return a.withOneJob(ctx, batch.JobPattern(name), func(pool *hosts.Pool, found []jobctl.Found) error {
		e, err := readRecord(ctx, pool, jobctl.Outcomes(jobctl.Results(found))[0])
		if err != nil {
			return err
		}
		a.term.RecordJobs(jobctl.Results(found))
		return work(pool, e)
	})
}

func errIsBatch(name string) error {
	return hint.Usage(fmt.Errorf("%s is a batch, and not one job", name), "name a task as %s/TASK; 'fleet results %[1]s' lists them", name)
}

func readRecord(ctx context.Context, pool *hosts.Pool, j jobctl.Found) (none records.Entry, err error) {
	if j.Kind == spoolclient.Kind {
		return none, errIsBatch(j.Service)
	}
	conn, err := pool.Connect(ctx, j.Host)
	if err != nil {
		return none, fmt.Errorf("%s: %w", j.Host, err)
	}
	entries, err := records.Read(ctx, conn, []job.Job{j.Job})
	if err != nil {
		return none, fmt.Errorf("%s: %w", j.Host, err)
	}
	return entries[0], nil
}
