package cli

import (
	"context"

	"github.com/urfave/cli/v2"

	"github.com/fleet/fleet/fleet"
	"github.com/fleet/fleet/internal/view"
)

func (a *app) cleanCommand() command {
	var (
		o   fleet.CleanOptions
		yes bool
	)
	return command{
		name: "clean", summary: "remove your ended jobs and unused uploads",
		description: `Removes your ended jobs with their logs, your dangling images, and the uploaded
files that no job uses. What jobs wrote to mounted folders stays, unless
--results is given; what a container wrote elsewhere goes with it.

Examples:
  fleet on machines clean --older-than 7d
  fleet on machines fetch && fleet on machines clean --results`,
		flags: []cli.Flag{
			durationFlag("older-than", "only what ended more than `TIME` ago, such as 12h or 7d", &o.OlderThan),
			boolFlag("results", "", "also remove what this project's ended jobs wrote", &o.Results),
			boolFlag("all-users", "", "also remove other people's ended fleet jobs", &o.AllUsers),
			yesFlag(&yes),
			dryRunFlag(&o.DryRun),
		},
		run: func(ctx context.Context, _ []string) error {
			return a.withFleet(ctx, func(f *fleet.Fleet) (err error) {
				if asks := o.AllUsers || o.Results && !yes && a.term.Interactive(); asks && !o.DryRun {
					if o.Confirmed, err = a.confirmClean(ctx, f, o, yes); err != nil {
						return err
					}
				}
				a.term.Cleaned(f.Clean(ctx, o), o.DryRun)
				return nil
			})
		},
	}
}

func (a *app) confirmClean(ctx context.Context, f *fleet.Fleet, o fleet.CleanOptions, yes bool) ([]fleet.Result[fleet.Cleaned], error) {
	o.DryRun = true
	planned := f.Clean(ctx, o)
	var listed jobList
	results := 0
	for _, r := range planned {
		listed = append(listed, fleet.Result[[]fleet.Job]{Host: r.Host, Status: r.Status, Err: r.Err, Value: r.Value.Jobs})
		results += r.Value.Results
	}
	jobs := countJobs(listed, anyJob)
	if results == 0 && (!o.AllUsers || jobs == 0) {
		return planned, nil
	}
	question := "Remove " + view.Count(jobs, "ended job")
	if results > 0 {
		question += ", and " + view.Count(results, "file") + " that jobs wrote"
	}
	return planned, a.confirmAffected(ctx, listed, yes, question+"?")
}
