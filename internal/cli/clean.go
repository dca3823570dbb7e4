package cli

import (
	"context"
	"errors"

	"github.com/urfave/cli/v2"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/results"
	"github.com/fleet/fleet/internal/view"
)

func (a *app) cleanCommand() command {
	var o results.CleanOptions
	return command{
		name: "clean", summary: "remove this project's ended jobs and unused uploads",
		description: `Removes this project's ended jobs, its dangling images, and the uploaded files
that no job uses. It first saves the jobs' logs, as fetch does. What jobs wrote
stays, unless --results is given. It asks before it removes the last copy of
anything.

Examples:
  fleet on machines clean --older-than 7d
  fleet on machines fetch && fleet on machines clean --results`,
		flags: []cli.Flag{
			durationFlag("older-than", "only what ended more than `TIME` ago, such as 12h or 7d", &o.OlderThan),
			boolFlag("results", "", "also remove what this project's ended jobs wrote", &o.Results),
			boolFlag("all-projects", "", "also remove the ended jobs and uploads of your other projects", &o.AllProjects),
			boolFlag("all-users", "", "also remove everybody's ended fleet jobs, of all projects", &o.AllUsers),
			boolFlag("yes", "y", "do not ask, even about files that were never fetched", &o.Force),
			dryRunFlag(&o.DryRun),
		},
		run: func(ctx context.Context, _ []string) error {
			if o.Results && o.AllProjects {
				return hint.Usage(errors.New("results are removed for one project at a time"), "run 'fleet clean --results' in the folder of each")
			}
			return a.withPool(ctx, func(pool *hosts.Pool) error { return a.clean(ctx, pool, o) })
		},
	}
}

func (a *app) clean(ctx context.Context, pool *hosts.Pool, o results.CleanOptions) error {
	reachesFurther := o.Results || o.AllProjects || o.AllUsers
	if o.DryRun {
		o.Force = o.Force || reachesFurther // it shows what a yes would remove
	} else if o.AllUsers || reachesFurther && !o.Force {
		var err error
		o, err = a.confirmClean(ctx, pool, o)
		if err != nil {
			return err
		}
	}
	a.term.Cleaned(results.Clean(ctx, pool, o), o)
	return nil
}

// confirmClean asks if the last copy of something would go, and returns the options for what was agreed.
func (a *app) confirmClean(ctx context.Context, pool *hosts.Pool, o results.CleanOptions) (results.CleanOptions, error) {
	plan := o
	plan.DryRun = true
	plan.Force = true
	o.Confirmed = results.Clean(ctx, pool, plan)

	var (
		listed             jobList
		results, unfetched int
	)
	for _, r := range o.Confirmed {
		listed = append(listed, hosts.Result[[]job.Job]{Host: r.Host, Status: r.Status, Err: r.Err, Value: r.Value.Jobs})
		results += r.Value.Results
		unfetched += len(r.Value.Unfetched)
	}
	// Only this project's logs have a place to be saved in.
	foreign := countJobs(listed, func(j job.Job) bool { return !j.Mine || j.Project != pool.Config.Project })
	mustAsk := unfetched > 0 || foreign > 0
	if !mustAsk && (results == 0 || !a.term.Interactive()) {
		return o, nil
	}
	question := "Remove " + view.Count(countJobs(listed, anyJob), "ended job")
	if mustAsk {
		question += " with their logs"
	}
	if results > 0 {
		question += ", and " + view.Count(results, "file") + " that jobs wrote"
	}
	a.term.Affected(listed, o.AllUsers)
	a.term.NeverFetched(o.Confirmed)
	if o.Force {
		return o, nil
	}
	if err := a.confirm(ctx, question+"?"); err != nil {
		a.term.RecordJobs(listed)
		return o, err
	}
	o.Force = mustAsk
	return o, nil
}
