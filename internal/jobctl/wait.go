package jobctl

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/clock"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/lists"
)

// Awaited returns the ids of the jobs that 'wait' takes for a pattern. A glob means all that still have their names.
// Any other pattern means the launches that have a live job, or else the last one.
func Awaited(listed []hosts.Result[[]job.Job], pattern, project string) map[string]bool {
	matched := slices.Clone(listed)
	for i := range matched {
		matched[i].Value = Selector{Patterns: []string{pattern}}.Filter(matched[i].Value, project)
	}
	launches := map[string]bool{}
	for _, j := range Meant(matched) {
		launches[j.LaunchID()] = true
	}
	ids := map[string]bool{}
	for _, result := range matched {
		for _, j := range result.Value {
			wasReplaced := strings.HasSuffix(j.Name, "."+j.ShortID())
			if launches[j.LaunchID()] || meaningOf(pattern, j, project) == "glob" && !wasReplaced {
				ids[j.ID] = true
			}
		}
	}
	return ids
}

// Wait lists the hosts again and again, until no job that is awaited is live, or ctx ends. It returns those jobs as they were last seen.
// listed is the first listing, of all of p. A host that drops out is waited for, and onDropOut is told each time.
func Wait(
	ctx context.Context, p *hosts.Pool, listed []hosts.Result[[]job.Job], isAwaited func(job.Job) bool, onDropOut func(host string, err error),
) []hosts.Result[[]job.Job] {
	results := slices.Clone(listed)
	var followed, others []int
	for i := range results {
		results[i].Value = lists.Filter(results[i].Value, isAwaited)
		if len(results[i].Value) > 0 {
			followed = append(followed, i)
		} else if results[i].Err == nil {
			others = append(others, i)
		}
	}
	for len(followed) > 0 && ctx.Err() == nil {
		var waiting sync.WaitGroup
		for _, i := range followed {
			w := waiter{pool: p.Subset(p.Hosts[i : i+1]), isAwaited: isAwaited, onDropOut: onDropOut}
			waiting.Go(func() { w.wait(ctx, &results[i]) })
		}
		waiting.Wait()

		// A batch may have come to more hosts meanwhile.
		followed = nil
		var members []*hosts.Host
		for _, i := range others {
			members = append(members, p.Hosts[i])
		}
		for n, now := range listAwaited(ctx, p.Subset(members), isAwaited) {
			if len(now.Value) > 0 {
				results[others[n]] = now
				followed = append(followed, others[n])
			}
		}
		others = lists.Filter(others, func(i int) bool { return !slices.Contains(followed, i) })
	}
	return results
}

func listAwaited(ctx context.Context, p *hosts.Pool, isAwaited func(job.Job) bool) []hosts.Result[[]job.Job] {
	return hosts.Each(ctx, p, func(h *hosts.Host, conn hostconn.Host) ([]job.Job, error) {
		listing, err := h.Backend.List(ctx, conn)
		return lists.Filter(listing.Jobs, isAwaited), err
	})
}

// A waiter follows the jobs of one host.
type waiter struct {
	pool      *hosts.Pool // of that host
	isAwaited func(job.Job) bool
	onDropOut func(host string, err error)
}

func (w waiter) wait(ctx context.Context, result *hosts.Result[[]job.Job]) {
	const (
		shortestPause = 200 * time.Millisecond
		longestPause  = 5 * time.Second
	)
	longest := max(w.pool.Hosts[0].Backend.Capabilities().PollInterval, longestPause)
	began := time.Now()
	// A job must be seen over twice, since it may move between the parts of a listing.
	for timesOver := 0; ; {
		pause := min(max(time.Since(began)/10, shortestPause), longest)
		if result.Err != nil || slices.ContainsFunc(result.Value, func(j job.Job) bool { return !j.State.Ended() }) {
			timesOver = 0
		} else {
			timesOver++
			pause = 0
		}
		if timesOver == 2 || clock.Sleep(ctx, pause) != nil {
			return
		}
		now := listAwaited(ctx, w.pool, w.isAwaited)[0]
		if ctx.Err() != nil {
			return
		}
		if now.Err != nil {
			now.Value = result.Value
			if result.Err == nil {
				w.onDropOut(now.Host, now.Err)
			}
		}
		*result = now
	}
}

// Outcomes returns each job of listed once, as it stands now: by its last attempt, or by its first rank that has not succeeded.
func Outcomes(listed []hosts.Result[[]job.Job]) (outcomes []Found) {
	place := map[string]int{}
	for _, result := range listed {
		for _, j := range result.Value {
			found := Found{result.Host, j}
			if i, isKnown := place[j.ID]; !isKnown {
				place[j.ID] = len(outcomes)
				outcomes = append(outcomes, found)
			} else if tellsMore(found, outcomes[i]) {
				outcomes[i] = found
			}
		}
	}
	return outcomes
}

// tellsMore reports whether a is a better guide than b to how their job stands.
func tellsMore(a, b Found) bool {
	if a.Node == nil || b.Node == nil {
		if order := currentFirst(a, b); order != 0 {
			return order < 0
		}
		return a.Started.After(b.Started)
	}
	// A rank that fails has the others stopped.
	order := []job.State{job.Running, job.Pending, job.Unknown, job.Failed, job.Stopped, job.Done}
	return cmp.Or(slices.Index(order, a.State)-slices.Index(order, b.State), currentFirst(a, b)) < 0
}
