package fleet

import (
	"context"
	"slices"

	"github.com/fleet/fleet/internal/job"
)

// A Node is the place of one rank in a job that runs on several hosts.
type Node = job.Node

// ActOnOtherRanks is ActOnJobs for the ranks of the user's listed jobs that lie on hosts outside the fleet.
func (f *Fleet) ActOnOtherRanks(ctx context.Context, listed []Result[[]Job], act func(Turn) []Result[[]Job]) []Result[[]Job] {
	var ranks []Job
	for _, result := range listed {
		ranks = append(ranks, filter(result.Value, func(j Job) bool { return j.Node != nil && j.Mine })...)
	}
	var (
		outside []*host
		wanted  Selector
	)
	known := slices.Concat(f.Names(), f.partOf)
	for _, j := range ranks {
		wanted.Patterns = append(wanted.Patterns, j.ID)
		for rank, name := range j.Node.Hosts {
			isListed := slices.ContainsFunc(ranks, func(other Job) bool { return other.ID == j.ID && other.Node.Rank == rank })
			if isListed || slices.Contains(known, name) {
				continue
			}
			known = append(known, name)
			if h, err := f.outsider(name); err == nil { // else the name means something else on this machine
				outside = append(outside, h)
			}
		}
	}
	results := f.withHosts(outside).ActOnJobs(ctx, wanted, act)
	for _, h := range outside {
		h.disconnect()
	}
	return results
}
