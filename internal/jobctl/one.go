package jobctl

import (
	"slices"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/lists"
)

// A Found is a job, and the host that lists it.
type Found struct {
	Host string
	job.Job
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
	slices.SortStableFunc(found, byPresence)
	seen := map[string]bool{}
	return lists.Filter(found, func(j Found) bool {
		isFirst := !seen[j.ID]
		seen[j.ID] = true
		return isFirst || j.Node != nil
	})
}

// byPresence puts first what stands for a job now, of its attempts and its waits on several hosts.
func byPresence(a, b Found) int {
	if a.Node != nil && b.Node != nil {
		return a.Node.Rank - b.Node.Rank
	}
	distance := func(j Found) int {
		switch {
		case j.State == job.Running:
			return 0
		case !j.State.Ended():
			return 1
		case j.Yielded:
			return 4
		case j.WillRunAs != "":
			return 3
		}
		return 2
	}
	return distance(a) - distance(b)
}

// Results returns found as the results of its hosts.
func Results(found []Found) (results []hosts.Result[[]job.Job]) {
	for _, j := range found {
		results = append(results, hosts.Result[[]job.Job]{Host: j.Host, Status: hosts.OK, Value: []job.Job{j.Job}})
	}
	return results
}
