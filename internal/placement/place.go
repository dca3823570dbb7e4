// Package placement decides which hosts and cards jobs get. It is pure: a client plans with it,
// and a host's helper decides with it again, under the launch lock.
package placement

import (
	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/job"
)

// A Host is one that jobs may be placed on.
type Host struct {
	Snapshot gpuprobe.Snapshot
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
	// Siblings are the ids of the live jobs with which a job may share a card, up to its Needs.PerGPU.
	Siblings []string
}

// A Plan has an entry for each host, in their order.
type Plan []HostPlan

// A HostPlan is what one host is to start.
type HostPlan struct {
	Assignments []job.Assignment
	// Room is how many jobs would fit there, and Shortfall why none does.
	Room      int
	Shortfall string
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

// Place plans jobs that are all like spec. No card is given twice, unless spec asks to share it.
func Place(hosts []Host, spec job.Spec, policy Policy) Plan {
	if spec.Replace != nil {
		return planReplacements(hosts, spec)
	}
	plan := make(Plan, len(hosts))
	groups := make([][][]gpuprobe.GPU, len(hosts))
	for i, host := range hosts {
		groups[i], plan[i].Shortfall = openGroups(host.Snapshot, spec.Needs, policy)
		plan[i].Room = len(groups[i])
	}
	if policy.AllOrNone && plan.Room() < policy.Jobs {
		return plan
	}
	if policy.NeedsFirstHost && (len(plan) == 0 || plan[0].Room == 0) {
		return plan
	}
	for i, quota := range quotas(hosts, plan, spec.Needs, policy) {
		plan[i].Assignments, plan[i].Err = assign(hosts[i].Snapshot, spec, groups[i][:quota])
	}
	return plan
}
