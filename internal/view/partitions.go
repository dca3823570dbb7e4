package view

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hosts"
)

func isCluster(result hosts.Result[gpuprobe.Snapshot]) bool {
	return result.Err == nil && result.Value.Scheduler != ""
}

// partitionTable marks a cluster's default partition as sinfo does.
func partitionTable(results []hosts.Result[gpuprobe.Snapshot]) *table {
	tab := &table{header: []string{"HOST", "PARTITION", "MODEL", "FREE", "TOTAL"}, right: map[int]bool{3: true, 4: true}}
	for _, result := range results {
		for _, p := range result.Value.Partitions {
			name, how := p.Name, yellow
			if p.Default {
				name += "*"
			}
			if p.Free > 0 {
				how = green
			}
			tab.add(cell{result.Host, bold}, cell{text: name}, cell{text: p.Model}, cell{strconv.Itoa(p.Free), how},
				cell{text: strconv.Itoa(p.Total)})
		}
	}
	return tab
}

// clusterSummary names the first partition with the most free cards. They cannot be added up, since partitions share nodes.
func clusterSummary(result hosts.Result[gpuprobe.Snapshot]) string {
	var sums []gpuprobe.Partition
	for _, p := range result.Value.Partitions {
		if i := slices.IndexFunc(sums, func(sum gpuprobe.Partition) bool { return sum.Name == p.Name }); i >= 0 {
			sums[i].Free += p.Free
			sums[i].Total += p.Total
		} else if p.Total > 0 {
			sums = append(sums, p)
		}
	}
	if len(sums) == 0 {
		return "no GPUs in " + result.Value.Scheduler
	}
	best := slices.MaxFunc(sums, func(a, b gpuprobe.Partition) int { return a.Free - b.Free })
	return fmt.Sprintf("%d of %s free in partition %s", best.Free, Count(best.Total, "GPU"), best.Name)
}
