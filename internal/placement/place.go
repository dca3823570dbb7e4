// Package placement decides which hosts and cards jobs get. It is pure: a client plans with it,
// and a host's helper decides with it again, under the launch lock.
package placement

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/job"
)

// A Host is one that jobs may be placed on.
type Host struct {
	Snapshot gpuprobe.Snapshot
	// Person is who the jobs belong to there, if that is not the Spec's.
	Person job.Person
	// LastResort puts the host behind all others.
	LastResort bool
}

// A Strategy is the order in which hosts get jobs.
type Strategy int

// The strategies.
const (
	// Spread gives each next job to the host that then has the smallest share of its cards taken.
	Spread Strategy = iota
	// Best takes hosts by gpuprobe.Rank, and passes over those that are past the Policy's Limits.
	Best
)

// A Policy says how many jobs to place, and where first.
type Policy struct {
	Strategy Strategy
	Jobs     int // the most over all hosts; 0 for as many as fit
	PerHost  int // the most on one host
	// AllOrNone places nothing unless all of Jobs fit.
	AllOrNone bool
	// NeedsFirstHost places nothing unless the first host gets a job.
	NeedsFirstHost bool
	Limits         gpuprobe.Limits
	// Together is AllOrNone for each host: it gets PerHost jobs, or none.
	Together bool
	// Ticket is the id of the ticket under which the jobs wait, or "". Without one they are the youngest in each queue.
	Ticket string
}

// A Plan has an entry for each host, in their order.
type Plan []HostPlan

// A HostPlan is what one host is to start.
type HostPlan struct {
	Assignments []job.Assignment
	// Room is how many jobs would fit there, and Shortfall why none does.
	Room      int
	Shortfall string
	// RoomNow is how many of them need not wait for a low job to yield. Their assignments come first.
	RoomNow int
	// Yield has the ids of the low jobs that the other assignments wait for.
	Yield []string
	// IsOverloaded says that only the Policy's Limits keep the jobs out.
	IsOverloaded bool

	// Place is the jobs' place in the host's queue, from 1.
	Place int
	// Collected has the UUIDs of the cards that their ticket is to keep.
	Collected []string
	// CouldCollect is false if they would wait for something whose end is not in sight.
	CouldCollect bool
	// Expected is a guess at when their cards are free, if they could collect them and have to.
	Expected time.Time

	// Err is why the host cannot have the jobs that it was chosen for.
	Err error
}

// Jobs returns how many jobs the plan starts.
func (p Plan) Jobs() (count int) {
	for _, host := range p {
		count += len(host.Assignments)
	}
	return count
}

// Room returns how many jobs would fit on all hosts.
func (p Plan) Room() (count int) {
	for _, host := range p {
		count += host.Room
	}
	return count
}

// Place plans jobs that are all like spec. No card is given twice, unless spec asks to share it,
// and none that an earlier ticket has collected or can start on now.
func Place(hosts []Host, spec job.Spec, policy Policy) Plan {
	if spec.Replace != nil {
		return planReplacements(hosts, spec)
	}
	plan := make(Plan, len(hosts))
	starts := make([][]start, len(hosts))
	for i, host := range hosts {
		there := spec
		there.Person = cmp.Or(host.Person, spec.Person)
		plan[i], starts[i] = roomOn(host.Snapshot, there, policy)
	}
	if policy.AllOrNone && plan.Room() < policy.Jobs {
		return plan
	}
	if policy.NeedsFirstHost && (len(plan) == 0 || plan[0].Room == 0) {
		return plan
	}
	for i, quota := range quotas(hosts, starts, spec.Needs, policy) {
		plan[i].Assignments, plan[i].Err = assign(hosts[i].Snapshot, spec, starts[i][:quota])
		for _, s := range starts[i][:quota] {
			for _, low := range s.yielding {
				plan[i].Yield = append(plan[i].Yield, low.Job)
			}
		}
		plan[i].Yield = slices.Compact(slices.Sorted(slices.Values(plan[i].Yield)))
	}
	return plan
}
