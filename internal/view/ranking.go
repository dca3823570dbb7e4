package view

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/fleet/fleet/fleet"
	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/report"
)

func percentText(value *float64) string {
	if value == nil {
		return ""
	}
	return fmt.Sprintf("%.0f%%", *value)
}

// Ranking shows the hosts from the best down, with what decided.
func (t *Terminal) Ranking(looks []fleet.Result[gpuprobe.Snapshot], standings []gpuprobe.Standing) {
	type ranked struct {
		gpuprobe.Snapshot
		gpuprobe.Standing
	}
	results := make([]fleet.Result[ranked], len(looks))
	for i, look := range looks {
		results[i] = fleet.Result[ranked]{
			Host: look.Host, Status: look.Status, Err: look.Err, Warnings: look.Warnings, Value: ranked{look.Value, standings[i]},
		}
	}
	// Rank 0, of those that are passed over, wraps round to the end.
	slices.SortStableFunc(results, func(a, b fleet.Result[ranked]) int {
		return (a.Value.Rank+len(results))%(len(results)+1) - (b.Value.Rank+len(results))%(len(results)+1)
	})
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
		t.closing("'fleet run' would choose " + best.Host)
	} else {
		t.closing("no host has room")
	}
}
