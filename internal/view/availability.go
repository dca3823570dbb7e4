package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/report"
)

var gpuStyles = map[gpuprobe.State]style{gpuprobe.Free: green, gpuprobe.Busy: yellow, gpuprobe.Unknown: red, gpuprobe.Unusable: dim}

// Availability shows each host's free cards in one row, and a row for each other card.
func (t *Terminal) Availability(results []hosts.Result[gpuprobe.Snapshot]) {
	tab := table{header: []string{"HOST", "GPU", "MODEL", "STATE", "USER", "MEMORY", "UTIL", "HOLDER"}, right: map[int]bool{5: true, 6: true}}
	counts := map[gpuprobe.State]int{}
	total, hostsWithFree := 0, 0
	var clusters []string
	for _, result := range results {
		if isCluster(result) {
			clusters = append(clusters, result.Host+": "+clusterSummary(result))
			continue
		}
		host := cell{result.Host, bold}
		gpus := result.Value.GPUs
		switch {
		case result.Err != nil:
			tab.add(host, cell{}, cell{}, cell{string(result.Status), red})
		case len(gpus) == 0:
			tab.add(host, cell{}, cell{"no GPUs", dim})
		case slices.ContainsFunc(gpus, func(gpu gpuprobe.GPU) bool { return gpu.State == gpuprobe.Free }):
			hostsWithFree++
		}
		for _, row := range groupCards(withKeepers(result.Value)) {
			tab.add(append([]cell{host}, cardCells(row)...)...)
			if len(row[0].Slices) == 0 { // else those count
				counts[row[0].State] += len(row)
				total += len(row)
			}
		}
	}
	t.printTable(&tab)
	t.printTable(partitionTable(results))
	record(t, results, report.NewAvailability)

	summary := fmt.Sprintf("%d of %s free, on %d of %s", counts[gpuprobe.Free], Count(total, "GPU"), hostsWithFree,
		Count(len(results)-len(clusters), "host"))
	var others []string
	for _, state := range []gpuprobe.State{gpuprobe.Busy, gpuprobe.Unknown, gpuprobe.Unusable} {
		if counts[state] > 0 {
			others = append(others, fmt.Sprintf("%d %s", counts[state], state))
		}
	}
	if len(others) > 0 {
		summary += " (" + strings.Join(others, ", ") + ")"
	}
	if len(clusters) < len(results) {
		clusters = slices.Insert(clusters, 0, summary)
	}
	t.printSummary(strings.Join(clusters, "; "))
}

// withKeepers returns a host's cards, with a word on each free one that a waiting job has collected.
func withKeepers(snapshot gpuprobe.Snapshot) []gpuprobe.GPU {
	gpus := slices.Clone(snapshot.GPUs)
	for i, gpu := range gpus {
		for _, ticket := range snapshot.Queue.Tickets {
			if gpu.State == gpuprobe.Free && slices.Contains(ticket.Collected, gpu.UUID) {
				gpus[i].Reason = fmt.Sprintf("kept for %s of %s", ticket.Name, ticket.User)
			}
		}
	}
	return gpus
}

// groupCards puts together the cards of which there is the same to say, free ones first.
func groupCards(gpus []gpuprobe.GPU) (rows [][]gpuprobe.GPU) {
	free := 0
	for _, gpu := range gpus {
		same := slices.IndexFunc(rows, func(row []gpuprobe.GPU) bool {
			return !isHeld(gpu) && !isHeld(row[0]) && row[0].State == gpu.State && row[0].Reason == gpu.Reason && row[0].Model == gpu.Model &&
				len(row[0].Slices) == 0 && len(gpu.Slices) == 0
		})
		switch {
		case same >= 0:
			rows[same] = append(rows[same], gpu)
		case gpu.State == gpuprobe.Free:
			rows = slices.Insert(rows, free, []gpuprobe.GPU{gpu})
			free++
		default:
			rows = append(rows, []gpuprobe.GPU{gpu})
		}
	}
	return rows
}

func isHeld(gpu gpuprobe.GPU) bool { return gpu.State == gpuprobe.Busy || len(gpu.Holders) > 0 }

var brandWords = strings.NewReplacer(
	"NVIDIA ", "", "GeForce ", "", "Tesla ", "", " Generation", "", "-SXM4", "", "-SXM2", "", "-PCIE", "", " HBM3", "", "Instinct ", "",
)

func cardCells(row []gpuprobe.GPU) []cell {
	gpu, how := row[0], gpuStyles[row[0].State]
	var indexes []int
	for _, gpu := range row {
		indexes = append(indexes, gpu.Index)
	}
	var memory, utilization string
	if gpu.MemoryTotalMiB != nil {
		memory = fmt.Sprintf("%.0fG", float64(*gpu.MemoryTotalMiB)/1024)
	}
	if isHeld(gpu) && gpu.MemoryUsedMiB != nil {
		memory = fmt.Sprintf("%.1f/%s", float64(*gpu.MemoryUsedMiB)/1024, cmp.Or(memory, "?"))
	}
	if isHeld(gpu) && gpu.Utilization != nil {
		utilization = fmt.Sprintf("%d%%", *gpu.Utilization)
	}
	state := string(gpu.State)
	if len(gpu.Slices) > 0 {
		state, gpu.Reason = "split", "by MIG, into "+foldNumbers(gpu.Slices, 0)
	}
	var users, parts []string
	if gpu.Reason != "" && (gpu.State != gpuprobe.Busy || len(gpu.Holders) == 0) {
		parts = append(parts, gpu.Reason)
	}
	for i, holder := range gpu.Holders {
		if holder.User != "" && !slices.Contains(users, holder.User) {
			users = append(users, holder.User)
		}
		const named = 2
		if i < named {
			parts = append(parts, holder.Name)
		} else if i == named {
			parts = append(parts, fmt.Sprintf("%d more", len(gpu.Holders)-named))
		}
	}
	return []cell{
		{foldNumbers(indexes, 0), how}, {text: brandWords.Replace(gpu.Model)}, {state, how},
		{strings.Join(users, ","), cyan}, {text: memory}, {text: utilization}, {text: strings.Join(parts, ", ")},
	}
}
