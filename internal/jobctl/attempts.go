package jobctl

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fleet/fleet/internal/clock"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/lists"
)

// A job in containers gets a new one for each attempt, and its record stands for it in between. Its ID stays.

const (
	// pendingInterval is how often a follower looks whether such a job has a new container.
	pendingInterval = 2 * time.Second
	// decisionPause is the time that its supervisor gets to decide whether another attempt follows.
	decisionPause = 200 * time.Millisecond
)

func isSameJob(a, b job.Job) bool { return a.ID == b.ID && a.Mine == b.Mine }

// showContainers is follow for a job in containers.
func showContainers(ctx context.Context, h *hosts.Host, conn hostconn.Host, j job.Job, show Show) (job.Job, error) {
	shown := map[string]bool{}
	for {
		for _, part := range j.Parts() {
			if shown[part.Handle] && !awaitsContainer(part) {
				continue
			}
			shown[part.Handle] = true
			if _, err := show(h, conn, part); err != nil {
				return j, err
			}
		}
		if j.State.Ended() {
			return j, nil
		}
		now, err := listAgain(ctx, h, conn, j)
		switch {
		case err != nil:
			return j, err
		case now.State.Ended() || !shown[now.Handle]:
		case !awaitsContainer(now):
			return j, ErrEndNotSeen
		default:
			if err := clock.Sleep(ctx, decisionPause); err != nil {
				return j, err
			}
		}
		j = now
	}
}

// listAgain returns j as it is now.
func listAgain(ctx context.Context, h *hosts.Host, conn hostconn.Host, j job.Job) (job.Job, error) {
	// Twice, since the job may move from one kind to the other between the parts of a listing.
	for range 2 {
		listing, err := h.Backend.List(ctx, conn)
		i := slices.IndexFunc(listing.Jobs, func(now job.Job) bool { return isSameJob(now, j) })
		// In a listing that is not whole, a failed attempt may look like the end.
		if i >= 0 && (err == nil || listing.Jobs[i].State == job.Done) {
			return listing.Jobs[i], nil
		}
		if len(listing.Unseen) > 0 {
			err = cmp.Or(err, errors.New(listing.Unseen[0]))
		}
		if err != nil {
			return j, err
		}
	}
	return j, ErrEndNotSeen
}

func awaitsContainer(j job.Job) bool {
	return j.WillRunAs == job.KindContainer && j.State == job.Pending
}

// followAttempts calls follow for the jobs, and again for the containers of their later attempts.
func followAttempts(ctx context.Context, h *hosts.Host, conn hostconn.Host, jobs []job.Job, follow func([]job.Job) error) error {
	var following errgroup.Group
	mayGoOn := func(j job.Job) bool { return j.MayRunAgain || awaitsContainer(j) }
	if now := lists.Filter(jobs, func(j job.Job) bool { return !awaitsContainer(j) || len(j.Earlier) > 0 }); len(now) > 0 {
		following.Go(func() error { return follow(now) })
	}
	followed := map[string]bool{}
	for _, part := range job.PartsOf(jobs) {
		followed[part.Handle] = true
	}
	// A job must be missed twice to be over, since it may move between the parts of a listing.
	open := lists.Filter(jobs, mayGoOn)
	for misses := 0; len(open) > 0 && misses < 2 && clock.Sleep(ctx, pendingInterval) == nil; {
		listing, err := h.Backend.List(ctx, conn)
		if err != nil {
			following.Go(func() error { return err })
			break
		}
		misses++
		for _, now := range listing.Jobs {
			if !slices.ContainsFunc(open, func(j job.Job) bool { return isSameJob(now, j) }) {
				continue
			}
			if mayGoOn(now) {
				misses = 0
			}
			fresh := lists.Filter(now.Parts(), func(part job.Job) bool { return !followed[part.Handle] && !part.Started.IsZero() })
			if len(fresh) == 0 {
				continue
			}
			for _, part := range fresh {
				followed[part.Handle] = true
			}
			newest := fresh[len(fresh)-1]
			newest.Earlier = fresh[:len(fresh)-1]
			following.Go(func() error { return follow([]job.Job{newest}) })
		}
	}
	return following.Wait()
}
