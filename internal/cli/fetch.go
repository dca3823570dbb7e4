package cli

import (
	"context"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/results"
)

func (a *app) fetchCommand() command {
	var o results.FetchOptions
	return command{
		name: "fetch", arguments: "[JOBS]", summary: "download what jobs wrote",
		description: `Copies what this project's jobs wrote to their folders, and their logs, to
results/HOST/. Files that are here already are not copied again, your edits are
kept, and nothing is removed on either side.
` + aboutJobs + `

Examples:
  fleet on machines fetch
  fleet on gpu1 fetch train --script fit --to /data/run7`,
		flags: []cli.Flag{
			scriptFlag(&o.Script),
			textFlag("to", "", "copy to `DIR` instead of results/", &o.To),
			dryRunFlag(&o.DryRun),
		},
		maxArgs: many,
		run: func(ctx context.Context, patterns []string) error {
			o.Patterns = patterns
			if err := checkPatterns(patterns); err != nil {
				return err
			}
			return a.withPool(ctx, func(pool *hosts.Pool) error {
				fetched := results.Fetch(ctx, pool, o)
				a.term.Fetched(fetched, o.DryRun)
				failedOrMatched := func(r hosts.Result[results.Fetched]) bool { return r.Err != nil || r.Value.Logs > 0 }
				if len(patterns) > 0 && !slices.ContainsFunc(fetched, failedOrMatched) {
					return noJobMatches(patterns)
				}
				return nil
			})
		},
	}
}
