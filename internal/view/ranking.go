package view

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/report"
)

func percentText(value *float64) string {
	if value == nil {
		return ""
	}
	return fmt.Sprintf("%.0f%%", *value)
}

// Ranking shows the hosts from the best down, with what decided.
func (t *Terminal) Ranking(snapshots []hosts.Result[gpuprobe.Snapshot], standings []gpuprobe.Standing) {
	type ranked struct {
		gpuprobe.Snapshot
		gpuprobe.Standing
	}
	results := make([]hosts.Result[ranked], len(snapshots))
	for i, snapshot := range snapshots {
		results[i] = hosts.Result[ranked]{
			Host: snapshot.Host, Status: snapshot.Status, Err: snapshot.Err, Warnings: snapshot.Warnings,
			Value: ranked{snapshot.Value, standings[i]},
		}
	}
	order := func(r hosts.Result[ranked]) int { return cmp.Or(r.Value.Rank, math.MaxInt) } // a host that is passed over has rank 0
	slices.SortStableFunc(results, func(a, b hosts.Result[ranked]) int { return cmp.Compare(order(a), order(b)) })
	tab := table{
		header: []string{"HOST", "RANK", "FREE GPU MEM", "CPU", "MEMORY", "JOBS", "PASSED OVER"},
		right:  map[int]bool{1: true, 2: true, 3: true, 4: true, 5: true},
	}
	for _, result := range results {
		v, rank := result.Value, cell{}
		if v.Rank > 0 {
			rank = cell{strconv.Itoa(v.Rank), green}
		}
		if result.Err != nil {
			tab.add(cell{result.Host, bold}, rank, cell{}, cell{}, cell{}, cell{}, cell{v.Reason, red})
			continue
		}
		tab.add(cell{result.Host, bold}, rank, cell{text: fmt.Sprintf("%.0fG", float64(v.FreeMemoryMiB)/1024)},
			cell{text: percentText(v.CPUPercent)}, cell{text: percentText(v.MemoryPercent)}, number(v.Jobs), cell{v.Reason, yellow})
	}
	t.printTable(&tab)
	record(t, results, func(v ranked) report.Ranked { return report.NewRanked(v.Snapshot, v.Standing) })
	if best := results[0]; best.Value.Rank == 1 {
		t.printSummary("'fleet run' would choose " + best.Host)
	} else {
		t.printSummary("no host has room")
	}
}
