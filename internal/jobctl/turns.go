package jobctl

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/lists"
	"github.com/fleet/fleet/internal/straggler"
)

// A Turn is the hosts that have listed their jobs while others may still be silent.
type Turn struct {
	// Pool has only these hosts. It is not to be closed.
	Pool   *hosts.Pool
	Listed []hosts.Result[[]job.Job]
	// IsLast says that no host is waited for any more.
	IsLast bool

	allNames []string // of the whole set
}

// ActOnJobs lists the jobs that selector picks, and calls act for them: once if all hosts answer together, and
// else in turns, so that one that hangs holds up no other. Turns may overlap. It returns all that act has returned.
func ActOnJobs(ctx context.Context, p *hosts.Pool, selector Selector, act func(Turn) []hosts.Result[[]job.Job]) []hosts.Result[[]job.Job] {
	listed := make([]hosts.Result[[]job.Job], len(p.Hosts))
	var (
		ready []int
		found []job.Job // on those
	)
	survey := hosts.NewSurvey(p, func(i int, jobs []job.Job, err error) {
		listed[i] = hosts.ResultOf(ctx, p.Hosts[i], jobs, err)
		ready = append(ready, i)
		found = append(found, jobs...)
	})
	defer survey.Close()
	var all []int
	for i := range p.Hosts {
		all = append(all, i)
	}
	names := p.Names()
	survey.Ask(ctx, all, func(ctx context.Context, _ int, h *hosts.Host) ([]job.Job, error) {
		conn, err := h.Connect(ctx)
		if err != nil {
			return nil, err
		}
		return listSelected(ctx, h, conn, selector)
	})

	// A slow host may have another job of the same name, which is worth a longer wait.
	namesakesUntil := time.Now().Add(min(2*time.Second, p.Options.SSH.Timeout/4))
	isNamed := func(j job.Job) bool { return slices.Contains(selector.Patterns, j.Name) }
	policy := straggler.Policy{
		Enough: func() bool { return len(found) > 0 },
		Grace:  straggler.DefaultGrace,
		Hold: func() bool {
			return p.IsAsking() || time.Now().Before(namesakesUntil) && slices.ContainsFunc(found, isNamed)
		},
	}
	var (
		acting  sync.WaitGroup
		mu      sync.Mutex
		results []hosts.Result[[]job.Job]
	)
	for survey.HasStragglers() {
		ready, found = nil, nil
		survey.AwaitBy(policy)
		slices.Sort(ready)
		turn := Turn{Pool: p.Subset(nil), IsLast: !survey.HasStragglers(), allNames: names}
		for _, i := range ready {
			turn.Pool.Hosts = append(turn.Pool.Hosts, p.Hosts[i])
			turn.Listed = append(turn.Listed, listed[i])
		}
		acting.Go(func() {
			acted := act(turn)
			mu.Lock()
			defer mu.Unlock()
			results = append(results, acted...)
		})
	}
	acting.Wait()
	return inOrderOf(names, results)
}

// inOrderOf returns the first result of each host: those of names in that order, and then any others.
func inOrderOf(names []string, results []hosts.Result[[]job.Job]) (ordered []hosts.Result[[]job.Job]) {
	byHost := map[string]hosts.Result[[]job.Job]{}
	for _, result := range slices.Backward(results) {
		byHost[result.Host] = result
	}
	names = slices.Clone(names)
	for _, result := range results {
		names = append(names, result.Host)
	}
	for _, name := range names {
		if result, isLeft := byHost[name]; isLeft {
			ordered = append(ordered, result)
			delete(byHost, name)
		}
	}
	return ordered
}

// ActOnOtherRanks is ActOnJobs for the ranks of the user's listed jobs that lie on hosts outside the whole set.
func (t Turn) ActOnOtherRanks(ctx context.Context, act func(Turn) []hosts.Result[[]job.Job]) []hosts.Result[[]job.Job] {
	var ranks []job.Job
	for _, result := range t.Listed {
		ranks = append(ranks, lists.Filter(result.Value, func(j job.Job) bool { return j.Node != nil && j.Mine })...)
	}
	var (
		outside []*hosts.Host
		wanted  Selector
	)
	known := slices.Clone(t.allNames)
	for _, j := range ranks {
		wanted.Patterns = append(wanted.Patterns, j.ID)
		for rank, name := range j.Node.Hosts {
			isListed := slices.ContainsFunc(ranks, func(other job.Job) bool { return other.ID == j.ID && other.Node.Rank == rank })
			if isListed || slices.Contains(known, name) {
				continue
			}
			known = append(known, name)
			if h, err := t.Pool.Lookup(name); err == nil { // else the name means something else on this machine
				outside = append(outside, h)
			}
		}
	}
	results := ActOnJobs(ctx, t.Pool.Subset(outside), wanted, act)
	for _, h := range outside {
		h.Disconnect()
	}
	return results
}
