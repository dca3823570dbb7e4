package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/report"
	"github.com/fleet/fleet/internal/units"
)

var gpuStyles = map[gpuprobe.State]style{gpuprobe.Free: green, gpuprobe.Busy: yellow, gpuprobe.Unknown: red, gpuprobe.Unusable: dim}

// Availability shows each host's free cards in one row, and a row for each other card.
func (t *Terminal) Availability(results []hosts.Result[gpuprobe.Snapshot]) {
	tab := table{
		header: []string{"HOST", "GPU", "MODEL", "STATE", "USER", "MEMORY", "UTIL", "HELD", "HOLDER"},
		right:  map[int]bool{5: true, 6: true, 7: true},
	}
	waiting := waitingJobs{}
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
		for _, row := range groupCards(result.Value.WithKeepers().GPUs) {
			tab.add(append([]cell{host}, cardCells(row, result.Value.Queue.Now)...)...)
			if len(row[0].Slices) == 0 { // else those count
				counts[row[0].State] += len(row)
				total += len(row)
			}
		}
		waiting.add(&tab, result.Host, result.Value)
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
	summary += waiting.summary()
	if len(clusters) < len(results) {
		clusters = slices.Insert(clusters, 0, summary)
	}
	t.printSummary(strings.Join(clusters, "; "))
}

// waitingJobs counts by ticket, since a job may wait on several hosts.
type waitingJobs map[string]int

// add also gives the host a row, if anything waits there.
func (w waitingJobs) add(tab *table, host string, snapshot gpuprobe.Snapshot) {
	var users []string
	for _, ticket := range snapshot.Queue.Tickets {
		w[ticket.ID] = max(w[ticket.ID], ticket.Count)
		users = append(users, ticket.User)
	}
	if len(users) == 0 {
		return
	}
	slices.Sort(users)
	row := make([]cell, len(tab.header))
	row[0] = cell{host, bold}
	row[slices.Index(tab.header, "STATE")] = cell{"queue", dim}
	row[len(row)-1].text = Count(snapshot.Waiting(), "job") + " of " + strings.Join(slices.Compact(users), ", ")
	tab.add(row...)
}

func (w waitingJobs) summary() string {
	jobs := 0
	for _, count := range w {
		jobs += count
	}
	if jobs == 0 {
		return ""
	}
	return "; " + Count(jobs, "job") + " waiting"
}

// idleCell is empty for a card that is not known to be idle. now is the host's time.
func idleCell(gpu gpuprobe.GPU, now time.Time) cell {
	const longPause = 10 * time.Minute
	if gpu.IdleSince.IsZero() {
		return cell{}
	}
	idle := now.Sub(gpu.IdleSince)
	if idle >= longPause {
		return cell{"idle " + units.Span(idle), red}
	}
	return cell{text: "idle " + units.Span(idle)}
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

func cardCells(row []gpuprobe.GPU, now time.Time) []cell {
	gpu, how := row[0], gpuStyles[row[0].State]
	var indexes []int
	for _, gpu := range row {
		indexes = append(indexes, gpu.Index)
	}
	var memory, utilization, held string
	if gpu.MemoryTotalMiB != nil {
		memory = fmt.Sprintf("%.0fG", float64(*gpu.MemoryTotalMiB)/1024)
	}
	if isHeld(gpu) && gpu.MemoryUsedMiB != nil {
		memory = fmt.Sprintf("%.1f/%s", float64(*gpu.MemoryUsedMiB)/1024, cmp.Or(memory, "?"))
	}
	if isHeld(gpu) && gpu.Utilization != nil {
		utilization = fmt.Sprintf("%d%%", *gpu.Utilization)
	}
	if since := gpu.HeldSince(); !since.IsZero() {
		held = units.Span(now.Sub(since))
	}
	state := string(gpu.State)
	if len(gpu.Slices) > 0 {
		state = "split"
		gpu.Reason = "by MIG, into " + foldNumbers(gpu.Slices, 0)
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
		{strings.Join(users, ","), cyan}, {text: memory}, cmp.Or(idleCell(gpu, now), cell{text: utilization}),
		{text: held}, {text: strings.Join(parts, ", ")},
	}
}
