package fleet

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/straggler"
)

// A Turn is the hosts that have listed their jobs while others may still be silent.
type Turn struct {
	// Fleet has only these hosts. It is not to be closed.
	Fleet  *Fleet
	Listed []Result[[]Job]
	// IsLast says that no host is waited for any more.
	IsLast bool
}

// ActOnJobs lists the jobs that selector picks, and calls act for them: once if all hosts answer together, and
// else in turns, so that one that hangs holds up no other. Turns may overlap. It returns all that act has returned.
func (f *Fleet) ActOnJobs(ctx context.Context, selector Selector, act func(Turn) []Result[[]Job]) []Result[[]Job] {
	listed := make([]Result[[]Job], len(f.hosts))
	var (
		ready []int
		found []Job // on those
	)
	hosts := newSurvey(f, func(i int, jobs []Job, err error) {
		listed[i] = resultOf(ctx, f.hosts[i], jobs, err)
		ready = append(ready, i)
		found = append(found, jobs...)
	})
	defer hosts.close()
	var all []int
	for i := range f.hosts {
		all = append(all, i)
	}
	names := f.Names()
	hosts.ask(ctx, all, func(ctx context.Context, _ int, h *host) ([]Job, error) {
		conn, err := h.connect(ctx)
		if err != nil {
			return nil, err
		}
		return h.pickJobs(ctx, conn, selector)
	})

	// A slow host may have another job of the same name, which is worth a longer wait.
	namesakesUntil := time.Now().Add(min(2*time.Second, f.options.SSH.Timeout/4))
	isNamed := func(j Job) bool { return slices.Contains(selector.Patterns, j.Name) }
	policy := straggler.Policy{
		Enough: func() bool { return len(found) > 0 },
		Grace:  straggler.DefaultGrace,
		Hold: func() bool {
			return f.IsAsking() || time.Now().Before(namesakesUntil) && slices.ContainsFunc(found, isNamed)
		},
	}
	var (
		acting  sync.WaitGroup
		mu      sync.Mutex
		results []Result[[]Job]
	)
	for hosts.hasStragglers() {
		ready, found = nil, nil
		hosts.awaitBy(policy)
		slices.Sort(ready)
		turn := Turn{Fleet: f.withHosts(nil), IsLast: !hosts.hasStragglers()}
		turn.Fleet.partOf = names
		for _, i := range ready {
			turn.Fleet.hosts = append(turn.Fleet.hosts, f.hosts[i])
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

// withHosts returns a fleet like f for other hosts, which can be used at the same time.
func (f *Fleet) withHosts(hosts []*host) *Fleet {
	other := *f
	other.hosts = hosts
	return &other
}

// inOrderOf returns the first result of each host: those of names in that order, and then any others.
func inOrderOf(names []string, results []Result[[]Job]) (ordered []Result[[]Job]) {
	byHost := map[string]Result[[]Job]{}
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
