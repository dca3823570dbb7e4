package jobctl

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fleet/fleet/internal/clock"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/lists"
)

// A queued or low job in a container is listed once for each attempt, and once more while it waits. All these have its ID.

// pendingInterval is how often a follower looks whether such a job has a new container.
const pendingInterval = 2 * time.Second

// nextAttempt returns what stands for the job now that j no longer does.
func nextAttempt(ctx context.Context, h *hosts.Host, conn hostconn.Host, j job.Job) (next job.Job, found bool) {
	// Twice, since the job may move from one kind to the other between the parts of a listing.
	for try := 0; try < 2 && !found; try++ {
		listing, _ := h.Backend.List(ctx, conn) // what is not seen is not found
		for _, other := range listing.Jobs {
			isLater := other.ID == j.ID && !other.Yielded && (other.Handle != j.Handle || other.State == job.Pending)
			if isLater && (!found || other.Kind == job.KindContainer) {
				next, found = other, true
			}
		}
	}
	return next, found
}

func awaitsContainer(j job.Job) bool {
	return j.WillRunAs == job.KindContainer && j.State == job.Pending
}

// followAttempts calls follow for the jobs, and again for the containers of their later attempts.
func followAttempts(ctx context.Context, h *hosts.Host, conn hostconn.Host, jobs []job.Job, follow func([]job.Job) error) error {
	var following errgroup.Group
	mayGoOn := func(j job.Job) bool { return j.MayRunAgain || awaitsContainer(j) }
	if now := slices.DeleteFunc(slices.Clone(jobs), awaitsContainer); len(now) > 0 {
		following.Go(func() error { return follow(now) })
	}
	followed := map[string]bool{}
	for _, j := range jobs {
		followed[j.Handle] = true
	}
	// A job must be missed twice to be over, since it may move between the parts of a listing.
	open := lists.Filter(jobs, mayGoOn)
	for misses := 0; len(open) > 0 && misses < 2 && clock.Sleep(ctx, pendingInterval) == nil; {
		listing, err := h.Backend.List(ctx, conn)
		if err != nil {
			following.Go(func() error { return err })
			break
		}
		attempts := lists.Filter(listing.Jobs, func(now job.Job) bool {
			return slices.ContainsFunc(open, func(j job.Job) bool { return j.ID == now.ID })
		})
		for _, j := range attempts {
			if !followed[j.Handle] && !j.Started.IsZero() {
				followed[j.Handle] = true
				following.Go(func() error { return follow([]job.Job{j}) })
			}
		}
		misses++
		if slices.ContainsFunc(attempts, mayGoOn) {
			misses = 0
		}
	}
	return following.Wait()
}
