package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/fleet/fleet/internal/batch"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/jobctl"
	"github.com/fleet/fleet/internal/lists"
	spoolclient "github.com/fleet/fleet/internal/spool/client"
	"github.com/fleet/fleet/internal/view"
	"github.com/fleet/fleet/remote"
)

func (a *app) waitCommand() command {
	var timeout time.Duration
	return command{
		name: "wait", arguments: "JOBS", summary: "return when jobs have ended",
		description: `Waits until the jobs have ended. For one job, it returns that job's exit code.
For several, or for a batch, it returns 1 if any did not succeed. After
--timeout it returns 124. Neither that nor Ctrl-C stops the jobs.
` + aboutJobs + `

Examples:
  fleet on machines wait train && fleet on machines fetch
  fleet on machines wait sweep 'alice_run_*' --timeout 8h`,
		flags:   []cli.Flag{secondsFlag("timeout", "give up after `TIME`", &timeout)},
		minArgs: 1, maxArgs: many,
		run: func(ctx context.Context, names []string) error {
			cfg, err := a.loadConfig()
			if err != nil {
				return err
			}
			w := waitRun{app: a, timeout: timeout, batches: map[string]*batch.File{}, ids: map[string]bool{}}
			patterns, err := w.findBatches(cfg.Root, names)
			if err != nil {
				return err
			}
			return a.withJobs(ctx, &w.selector, patterns, func(pool *hosts.Pool) error { return w.wait(ctx, pool) })
		},
	}
}

// A waitRun is one run of wait.
type waitRun struct {
	*app
	timeout  time.Duration
	selector jobctl.Selector
	batches  map[string]*batch.File // that are waited for, by name
	ids      map[string]bool        // of the other jobs
}

// findBatches returns a pattern for each name. That of a batch's file is the batch's name.
func (w *waitRun) findBatches(root string, names []string) (patterns []string, err error) {
	for _, name := range names {
		path := name
		if !strings.HasSuffix(name, ".toml") {
			path = batch.FindStartedFile(root, name)
		}
		if path == "" {
			patterns = append(patterns, batch.JobPattern(name))
			continue
		}
		file, err := batch.Read(path)
		if err != nil {
			return nil, err
		}
		w.batches[file.Name] = file
		patterns = append(patterns, file.Name)
	}
	return patterns, nil
}

func (w *waitRun) wait(ctx context.Context, pool *hosts.Pool) error {
	untilTimeout := ctx
	if w.timeout > 0 {
		var cancel context.CancelFunc
		untilTimeout, cancel = context.WithTimeout(ctx, w.timeout)
		defer cancel()
	}
	project := pool.Config.Project
	listed := jobctl.Jobs(ctx, pool, w.selector)
	for _, pattern := range w.selector.Patterns {
		if w.batches[pattern] != nil {
			continue
		}
		ids := jobctl.Awaited(listed, pattern, project)
		if len(ids) == 0 {
			return w.noJobOfYours(ctx, pool, jobctl.Selector{Patterns: []string{pattern}}, listed)
		}
		maps.Copy(w.ids, ids)
		// The tasks that wait in a queue have no jobs yet.
		if countJobs(listed, func(j job.Job) bool { return ids[j.ID] && j.Kind == spoolclient.Kind }) > 0 {
			return hint.Usage(fmt.Errorf("%s matches a batch whose file is not found", pattern), "name the file, as in: fleet wait sweep.toml")
		}
	}
	isAwaited := func(j job.Job) bool {
		return w.ids[j.ID] || j.Mine && j.Project == project && w.batches[j.Service] != nil
	}
	listed = jobctl.Wait(untilTimeout, pool, listed, isAwaited, func(host string, err error) {
		w.term.Warn(fmt.Sprintf("%s: %v; its jobs go on, and fleet keeps trying", host, err))
	})
	if ctx.Err() != nil {
		return nil
	}
	if untilTimeout.Err() != nil && countJobs(listed, isLive) > 0 {
		w.term.Jobs(keepJobs(listed, isLive), false)
		w.jobCode = new(job.TimedOutCode)
		return hint.With(errors.New("the time is up, and some jobs have not ended"), "the jobs go on; wait again, or stop them")
	}
	batchErr := w.judgeBatches(ctx, pool)
	jobErr := w.judgeJobs(keepJobs(listed, func(j job.Job) bool { return w.ids[j.ID] }))
	return cmp.Or(jobErr, batchErr)
}

func (w *waitRun) judgeJobs(listed jobList) error {
	if len(w.ids) == 0 {
		return nil
	}
	outcomes := jobctl.Outcomes(listed)
	for i := range listed {
		listed[i].Value = nil
		for _, j := range lists.Filter(outcomes, func(j jobctl.Found) bool { return j.Host == listed[i].Host }) {
			listed[i].Value = append(listed[i].Value, j.Job)
		}
	}
	w.term.Jobs(listed, false)
	if gone := len(w.ids) - len(outcomes); gone > 0 {
		return hint.None(fmt.Errorf("%s disappeared before the end was seen, perhaps through a clean", view.Count(gone, "job")))
	}
	failed := lists.Filter(outcomes, func(j jobctl.Found) bool { return j.State != job.Done })
	if len(failed) == 0 {
		return nil
	}
	isOneJob := len(outcomes) == 1 && len(w.batches) == 0
	first := failed[0]
	err := fmt.Errorf("%d of %s did not succeed", len(failed), view.Count(len(outcomes), "job"))
	if isOneJob {
		err = fmt.Errorf("%s did not succeed", first.Name)
	}
	if isOneJob && first.ExitCode != nil && *first.ExitCode != 0 {
		w.jobCode = first.ExitCode
	}
	return hint.With(err, "'fleet on %s logs %s' shows its output", first.Host, first.ShortID())
}

// judgeBatches goes by the tasks, since the jobs of a batch include earlier attempts and rounds.
func (w *waitRun) judgeBatches(ctx context.Context, pool *hosts.Pool) (failed error) {
	for _, name := range slices.Sorted(maps.Keys(w.batches)) {
		outcome, err := batch.Run(ctx, pool, w.batches[name], batch.Options{Status: true})
		if outcome != nil {
			w.term.Batch(outcome, false, false)
		}
		if err == nil {
			err = judgeTasks(outcome)
		}
		failed = cmp.Or(failed, err)
	}
	return failed
}

func judgeTasks(o *batch.Outcome) error {
	notDone := len(lists.Filter(o.Tasks, func(task batch.Task) bool { return task.State != job.Done }))
	if notDone == 0 {
		return nil
	}
	err := fmt.Errorf("%d of %s of %s did not succeed", notDone, view.Count(len(o.Tasks), "task"), o.Name)
	if !slices.ContainsFunc(o.Tasks, func(task batch.Task) bool { return task.State != job.Done && task.State != job.Unknown }) {
		err = &remote.UnreachableError{Err: fmt.Errorf("the end of %s of %s was not seen", view.Count(notDone, "task"), o.Name)}
	}
	return hint.With(err, "'fleet results %s' lists them", o.Name)
}
