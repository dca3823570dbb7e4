package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/fleet/fleet/fleet"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/view"
)

const defaultGrace = 10 * time.Second

type stopOptions struct {
	selector    fleet.Selector
	grace       time.Duration
	yes, dryRun bool
}

func (a *app) stopCommand() command {
	o := &stopOptions{grace: defaultGrace}
	c := a.endingCommand(o)
	c.name, c.summary = "stop", "ask jobs to end, and free their cards"
	c.description = `Sends SIGTERM, and SIGKILL after a while. The cards are free when it returns,
and logs and results stay.
` + aboutJobs + `

Examples:
  fleet on machines stop train --script fit
  fleet on gpu1 stop 'alice_train_*' --timeout 2m`
	c.flags = append(c.flags, secondsFlag("timeout", "kill a job that has not ended after `TIME` (default 10s)", &o.grace))
	return c
}

func (a *app) killCommand() command {
	c := a.endingCommand(new(stopOptions))
	c.name, c.summary = "kill", "end jobs at once, and free their cards"
	c.description = `Sends SIGKILL. The cards are free when it returns, and logs and results stay.
` + aboutJobs + `

Example:
  fleet on machines kill train`
	return c
}

func (a *app) endingCommand(o *stopOptions) command {
	return command{
		arguments: "JOBS", minArgs: 1, maxArgs: many,
		flags: append(selectorFlags(&o.selector), yesFlag(&o.yes), dryRunFlag(&o.dryRun)),
		run: func(ctx context.Context, patterns []string) error {
			return a.withJobs(ctx, o.selector, patterns, func(f *fleet.Fleet, listed jobList) error {
				if countJobs(listed, anyJob) == 0 {
					return a.noMatch(listed, patterns)
				}
				if word, meanings := f.Ambiguous(patterns, keepJobs(listed, isLive)); word != "" {
					return a.refuseAmbiguous(word, meanings, o.selector.AllUsers)
				}
				return a.stop(ctx, f, f.WithAllRanks(ctx, listed), *o)
			})
		},
	}
}

func (a *app) refuseAmbiguous(word string, meanings jobList, withUser bool) error {
	a.term.Affected(meanings, withUser)
	a.term.RecordJobs(meanings)
	var ids []string
	for _, j := range view.WholeJobs(meanings) {
		ids = append(ids, j.ShortID())
	}
	return hint.Usage(fmt.Errorf("%s means %d jobs that were not started together, so none was stopped", word, len(ids)),
		"give the ID of each that you mean, as in: fleet on %s %s %s", firstHostWithJobs(meanings), a.line.name(), ids[0])
}

func firstHostWithJobs(listed jobList) string {
	return listed[slices.IndexFunc(listed, func(r fleet.Result[[]fleet.Job]) bool { return len(r.Value) > 0 })].Host
}

func (a *app) stop(ctx context.Context, f *fleet.Fleet, listed jobList, o stopOptions) error {
	live := countJobs(listed, isLive)
	if live > 0 {
		listed = keepJobs(listed, isLive)
	}
	if live > 0 && !o.dryRun {
		if o.selector.AllUsers {
			a.term.Affected(listed, true)
			if err := a.confirmUnless(ctx, o.yes, listed, "End "+view.Count(live, "job")+"?"); err != nil {
				return err
			}
		}
		listed = f.Stop(ctx, listed, o.grace)
	}
	a.term.Stopped(listed, live, o.selector.AllUsers, o.dryRun)
	return nil
}

// confirmUnless asks about the listed jobs, unless yes is set.
func (a *app) confirmUnless(ctx context.Context, yes bool, listed jobList, question string) error {
	if yes {
		return nil
	}
	err := a.confirm(ctx, question)
	if err != nil {
		a.term.RecordJobs(listed)
	}
	return err
}
