package placement

import (
	"cmp"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/lists"
)

// quotas returns how many jobs each host gets.
func quotas(hosts []Host, starts [][]start, needs job.Needs, policy Policy) []int {
	quota := make([]int, len(hosts))
	room := 0
	for i := range starts {
		quota[i] = len(starts[i])
		room += quota[i]
	}
	if policy.Jobs == 0 || policy.Jobs >= room {
		return quota
	}
	clear(quota)
	compare := func(a, b int) int {
		return cmp.Or(
			cmp.Compare(cardLoad(hosts[a].Snapshot, needs, quota[a]), cardLoad(hosts[b].Snapshot, needs, quota[b])),
			cmp.Compare(cpuLoad(hosts[a].Snapshot), cpuLoad(hosts[b].Snapshot)),
		)
	}
	if policy.Strategy == Best {
		compare = byRank(hosts, needs, policy.Limits)
	}
	goesBefore := func(a, b int) bool {
		onA, onB := starts[a][quota[a]], starts[b][quota[b]]
		return cmp.Or(
			lists.TrueFirst(!hosts[a].LastResort, !hosts[b].LastResort),
			lists.TrueFirst(len(onA.yielding) == 0, len(onB.yielding) == 0),
			lists.TrueFirst(onA.isPreferred, onB.isPreferred),
			compare(a, b),
		) < 0
	}
	left := policy.Jobs
	if policy.NeedsFirstHost {
		quota[0] = 1
		left--
	}
	for range left {
		next := -1
		for i := range hosts {
			if quota[i] < len(starts[i]) && (next < 0 || goesBefore(i, next)) {
				next = i
			}
		}
		quota[next]++
	}
	return quota
}

func byRank(hosts []Host, needs job.Needs, limits gpuprobe.Limits) func(a, b int) int {
	snapshots := make([]gpuprobe.Snapshot, len(hosts))
	for i, host := range hosts {
		snapshots[i] = host.Snapshot
	}
	standings := gpuprobe.Rank(snapshots, RequestOf(needs), limits)
	return func(a, b int) int {
		// A host with no free card has no rank, and may still have room.
		return cmp.Or(lists.TrueFirst(standings[a].Rank > 0, standings[b].Rank > 0), cmp.Compare(standings[a].Rank, standings[b].Rank))
	}
}

// cardLoad is the share of a host's cards that is taken once it has so many more jobs.
// Jobs without cards count one each.
func cardLoad(snapshot gpuprobe.Snapshot, needs job.Needs, moreJobs int) float64 {
	if needs.GPUs == 0 {
		return float64(moreJobs)
	}
	taken := moreJobs * needs.GPUs
	for _, gpu := range snapshot.GPUs {
		if len(gpu.Holders) > 0 || gpu.State == gpuprobe.Busy {
			taken++
		}
	}
	return float64(taken) / float64(len(snapshot.GPUs))
}

func cpuLoad(snapshot gpuprobe.Snapshot) float64 {
	if snapshot.CPUPercent == nil {
		return 0
	}
	return *snapshot.CPUPercent
}
