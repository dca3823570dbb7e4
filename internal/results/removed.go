package results

import (
	"context"

	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/jobctl"
	"github.com/fleet/fleet/remote"
)

// retryWithoutRemoved runs step on jobs. If it fails and some have gone since they were
// listed, as under another clean, it runs again on the rest.
func retryWithoutRemoved(ctx context.Context, h *hosts.Host, conn hostconn.Host, jobs []job.Job, step func([]job.Job) error) error {
	for {
		err := step(jobs)
		if err == nil || remote.IsUnreachable(err) {
			return err
		}
		listed, listErr := jobctl.List(ctx, h, conn)
		removed := without(jobs, listed)
		if listErr != nil || len(removed) == 0 {
			return err
		}
		jobs = without(jobs, removed)
	}
}
