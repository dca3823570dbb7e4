package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/jobctl"
)

// A jobWork gets what a pattern means.
type jobWork = func(*hosts.Pool, []jobctl.Found) error

// withOneJob is withPool for a command that takes one JOB of the user's: a live one, or else the last that has ended.
// work gets that job, or its ranks with the first one first. A host that is silent does not hold up a job that is live elsewhere.
func (a *app) withOneJob(ctx context.Context, pattern string, work jobWork) error {
	return a.withMeantJobs(ctx, pattern, ifOne(pattern, work))
}

// withMeantJobs is withOneJob for work that chooses among several jobs by itself.
func (a *app) withMeantJobs(ctx context.Context, pattern string, work jobWork) error {
	var selector jobctl.Selector
	return a.withJobs(ctx, &selector, []string{pattern}, func(pool *hosts.Pool) error { return a.actOnMeantJobs(ctx, pool, selector, work) })
}

func (a *app) actOnMeantJobs(ctx context.Context, pool *hosts.Pool, selector jobctl.Selector, work jobWork) (err error) {
	listing, stopListing := context.WithCancel(ctx)
	defer stopListing()
	var first sync.Once
	act := func(found []jobctl.Found) {
		defer stopListing()
		err = work(pool, found)
	}
	listed := jobctl.ActOnJobs(listing, pool, selector, func(turn jobctl.Turn) jobList {
		if found := jobctl.Meant(turn.Listed); countJobs(turn.Listed, isLive) > 0 && hasAllRanks(found) {
			first.Do(func() { act(found) })
		}
		return turn.Listed
	})
	first.Do(func() {
		if found := jobctl.Meant(listed); len(found) > 0 {
			act(found)
		} else {
			err = a.noJobOfYours(ctx, pool, selector, listed)
		}
	})
	return err
}

func ifOne(pattern string, work jobWork) jobWork {
	return func(pool *hosts.Pool, found []jobctl.Found) error {
		if err := checkIsOne(pattern, "jobs", found); err != nil {
			return err
		}
		return work(pool, found)
	}
}

func hasAllRanks(found []jobctl.Found) bool {
	j := found[0]
	return j.Node == nil || j.Scheduled != nil || len(found) >= len(j.Node.Hosts)
}

func checkIsOne(pattern, what string, found []jobctl.Found) error {
	if !slices.ContainsFunc(found, func(j jobctl.Found) bool { return j.ID != found[0].ID }) {
		return nil
	}
	var choices []string
	for _, j := range found {
		choices = append(choices, fmt.Sprintf("%s  %s on %s", j.ShortID(), j.Name, j.Host))
	}
	return hint.Usage(fmt.Errorf("%s matches several %s:\n%s", pattern, what, strings.Join(choices, "\n")),
		"name one by its id, such as %s", found[0].ShortID())
}

// noJobOfYours is noMatch for a command that has no --all-users.
func (a *app) noJobOfYours(ctx context.Context, pool *hosts.Pool, selector jobctl.Selector, listed jobList) error {
	err := a.noMatch(ctx, pool, selector, listed)
	if strings.HasSuffix(hint.Of(err), takeInOthers) {
		return hint.With(fmt.Errorf("%s is not yours, and %s takes only your own jobs", selector.Patterns[0], a.line.name()),
			"'fleet ps' lists yours")
	}
	return err
}
