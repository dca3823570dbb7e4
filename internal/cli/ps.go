package cli

import (
	"context"

	"github.com/fleet/fleet/fleet"
)

func (a *app) psCommand() command {
	var selector fleet.Selector
	return command{
		name: "ps", arguments: "[JOBS]", summary: "list your jobs",
		description: `Lists your jobs of all projects, and ended ones until 'fleet clean'. The newest
comes last.
` + aboutJobs + `

Examples:
  fleet on machines ps
  fleet on machines ps --state running,failed
  fleet on gpu1 ps --all-users`,
		flags: append(selectorFlags(&selector), stateFlag(&selector.States)), maxArgs: many,
		run: func(ctx context.Context, patterns []string) error {
			return a.withJobs(ctx, &selector, patterns, func(f *fleet.Fleet) error {
				listed := f.ActOnJobs(ctx, selector, func(turn fleet.Turn) jobList {
					if !turn.IsLast {
						a.term.JobsSoFar(turn.Listed, selector.AllUsers)
					}
					return turn.Listed
				})
				a.term.Jobs(listed, selector.AllUsers)
				return nil
			})
		},
	}
}
