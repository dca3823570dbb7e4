package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/jobctl"
)

// A jobWork gets the jobs that a pattern means.
type jobWork = func(*hosts.Pool, []jobctl.Found) error

// withOneJob is withPool for a command that takes one JOB of the user's: a live one, or else the one that was launched last.
// work gets that job, or its ranks in order.
func (a *app) withOneJob(ctx context.Context, pattern string, work jobWork) error {
	return a.withMeantJobs(ctx, pattern, ifOne(pattern, work))
}

// withMeantJobs is withOneJob for work that chooses among several jobs by itself.
func (a *app) withMeantJobs(ctx context.Context, pattern string, work jobWork) error {
	var selector jobctl.Selector
	return a.withJobs(ctx, &selector, []string{pattern}, func(pool *hosts.Pool) error { return a.actOnMeantJobs(ctx, pool, selector, work) })
}

func (a *app) actOnMeantJobs(ctx context.Context, pool *hosts.Pool, selector jobctl.Selector, work jobWork) error {
	found, listed := jobctl.FindMeant(ctx, pool, selector)
	if len(found) == 0 {
		return a.noJobOfYours(ctx, pool, selector, listed)
	}
	return work(pool, found)
}

func ifOne(pattern string, work jobWork) jobWork {
	return func(pool *hosts.Pool, found []jobctl.Found) error {
		if err := checkIsOne(pattern, "jobs", found); err != nil {
			return err
		}
		return work(pool, found)
	}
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
	if strings.HasSuffix(hint.Of(err), allUsersHint) {
		return hint.With(fmt.Errorf("%s is not yours, and %s takes only your own jobs", selector.Patterns[0], a.line.name()),
			"'fleet ps' lists yours")
	}
	return err
}
