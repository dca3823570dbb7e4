package jobctl

import (
	"context"
	"slices"
	"sync"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/lists"
)

// A Found is a job, and the host that lists it.
type Found struct {
	Host string
	job.Job
}

// FindMeant lists the hosts and returns what Meant does, with the listing. A silent host does not hold up a job that is live elsewhere.
// No host is still being asked when it returns, so the caller may use all of p.
func FindMeant(ctx context.Context, p *hosts.Pool, selector Selector) (found []Found, listed []hosts.Result[[]job.Job]) {
	ctx, stopListing := context.WithCancel(ctx)
	defer stopListing()
	var first sync.Once
	listed = ActOnJobs(ctx, p, selector, func(turn Turn) []hosts.Result[[]job.Job] {
		meant := Meant(turn.Listed)
		hasLiveJob := slices.ContainsFunc(meant, func(j Found) bool { return !j.State.Ended() })
		if hasLiveJob && hasAllRanks(meant) {
			first.Do(func() { found = meant })
			stopListing()
		}
		return turn.Listed
	})
	if found == nil {
		found = Meant(listed)
	}
	return found, listed
}

func hasAllRanks(found []Found) bool {
	j := found[0]
	return j.Node == nil || j.Scheduled != nil || len(found) >= len(j.Node.Hosts)
}

// Meant returns what a command that takes one job means among listed: the live jobs, or else the one that was launched last.
// A job is there once, or with each of its ranks, first rank first.
func Meant(listed []hosts.Result[[]job.Job]) []Found {
	var found []Found
	for _, result := range listed {
		for _, j := range result.Value {
			found = append(found, Found{result.Host, j})
		}
	}
	keepWhere := func(keep func(Found) bool) {
		if slices.ContainsFunc(found, keep) {
			found = lists.Filter(found, keep)
		}
	}
	liveIDs := map[string]bool{}
	for _, j := range found {
		liveIDs[j.ID] = liveIDs[j.ID] || !j.State.Ended()
	}
	keepWhere(func(j Found) bool { return liveIDs[j.ID] })
	if len(found) > 0 && !liveIDs[found[0].ID] {
		last := slices.MaxFunc(found, func(a, b Found) int { return a.Submitted().Compare(b.Submitted()) })
		keepWhere(func(j Found) bool { return j.LaunchID() == last.LaunchID() })
	}
	slices.SortStableFunc(found, currentFirst)
	seen := map[string]bool{}
	return lists.Filter(found, func(j Found) bool {
		isFirst := !seen[j.ID]
		seen[j.ID] = true
		return isFirst || j.Node != nil
	})
}

// currentFirst orders the entries of one job, which has one for each attempt, rank, and host that it waits on.
func currentFirst(a, b Found) int {
	if a.Node != nil && b.Node != nil {
		return a.Node.Rank - b.Node.Rank
	}
	return staleness(a) - staleness(b)
}

// staleness is least for the entry that best tells how its job stands now.
func staleness(j Found) int {
	const (
		running = iota
		live
		ended
		neverStarted
		yielded
	)
	switch {
	case j.State == job.Running:
		return running
	case !j.State.Ended():
		return live
	case j.Yielded:
		return yielded
	case j.WillRunAs != "":
		return neverStarted
	}
	return ended
}

// Results returns found as the results of its hosts.
func Results(found []Found) (results []hosts.Result[[]job.Job]) {
	for _, j := range found {
		results = append(results, hosts.Result[[]job.Job]{Host: j.Host, Status: hosts.OK, Value: []job.Job{j.Job}})
	}
	return results
}
