package cli

import (
	"context"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/jobctl"
)

func (a *app) psCommand() command {
	var selector jobctl.Selector
	return command{
		name: "ps", arguments: "[JOBS]", summary: "list your jobs",
		description: `Lists your jobs in all projects, the newest last. Ended jobs are listed until
'fleet clean' removes them.
` + aboutJobs + `

Examples:
  fleet on machines ps
  fleet on machines ps --state running,failed
  fleet on gpu1 ps --all-users`,
		flags: append(selectorFlags(&selector), stateFlag(&selector.States)), maxArgs: many,
		run: func(ctx context.Context, patterns []string) error {
			return a.withJobs(ctx, &selector, patterns, func(pool *hosts.Pool) error {
				listed := jobctl.ActOnJobs(ctx, pool, selector, func(turn jobctl.Turn) jobList {
					if !turn.IsLast {
						a.term.JobsSoFar(turn.Listed, selector.AllUsers)
					}
					return turn.Listed
				})
				a.term.Jobs(listed, selector.AllUsers)
				if countJobs(listed, anyJob) == 0 && a.hasFallenBackOnLocal(pool.Config) {
					a.term.Note("%s", onlyLocalHint)
				}
				return nil
			})
		},
	}
}
