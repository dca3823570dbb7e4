package view

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/clock"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/report"
	"github.com/fleet/fleet/internal/units"
)

// A Top is the latest probe of every host.
type Top struct {
	term *Terminal

	mu    sync.Mutex
	hosts []hosts.Watched
}

// Top returns a live view that begins with these probes.
func (t *Terminal) Top(first []hosts.Result[gpuprobe.Snapshot]) *Top {
	t.endProgress()
	top := &Top{term: t}
	for _, snapshot := range first {
		top.hosts = append(top.hosts, hosts.Watched{Latest: snapshot})
		top.Update(snapshot)
	}
	return top
}

// Update takes in a new probe of one host.
func (top *Top) Update(snapshot hosts.Result[gpuprobe.Snapshot]) {
	top.mu.Lock()
	defer top.mu.Unlock()
	if i := slices.IndexFunc(top.hosts, func(w hosts.Watched) bool { return w.Latest.Host == snapshot.Host }); i >= 0 {
		top.hosts[i].Update(snapshot)
	}
}

// Show draws the view until ctx ends or the user quits: full-screen on a
// terminal, and else as a table or a line of JSON every interval, count times unless that is 0.
func (top *Top) Show(ctx context.Context, interval time.Duration, count int) error {
	t := top.term
	if t.Interactive() && count == 0 {
		return t.fullScreen(ctx, top.page)
	}
	for shown := 1; ; shown++ {
		if t.JSON {
			event(t, report.NewTop(top.latest()))
		} else {
			summary, body := top.page()
			t.write(t.out, body+summary+"\n\n")
		}
		if shown == count || clock.Sleep(ctx, interval) != nil {
			return nil
		}
	}
}

func (top *Top) page() (summary, body string) {
	top.mu.Lock()
	defer top.mu.Unlock()
	tab := table{
		header: []string{"HOST", "GPU", "STATE", "USER", "MEMORY", "UTIL", "HELD", "HOLDER"},
		right:  map[int]bool{4: true, 6: true}, oneLine: true,
	}
	waiting := waitingJobs{}
	free, total, stale := 0, 0, 0
	for _, w := range top.hosts {
		host := cell{w.Latest.Host, bold}
		if err := w.Latest.Err; err != nil {
			stale++
			why, _, _ := strings.Cut(err.Error(), "\n")
			if !w.Seen.IsZero() {
				why = "seen " + units.Span(time.Since(w.Seen)) + " ago; " + why
			}
			tab.add(host, cell{}, cell{"stale", red}, cell{}, cell{}, cell{}, cell{}, cell{why, red})
		} else if isCluster(w.Latest) {
			scheduler := cell{strings.ToLower(w.Latest.Value.Scheduler), dim}
			tab.add(host, cell{}, scheduler, cell{}, cell{}, cell{}, cell{}, cell{text: clusterSummary(w.Latest)})
		} else if len(w.Good.GPUs) == 0 {
			tab.add(host, cell{}, cell{}, cell{}, cell{}, cell{}, cell{}, cell{"no GPUs", dim})
		}
		for _, gpu := range w.Good.GPUs {
			if len(gpu.Slices) > 0 {
				continue // each has a row
			}
			cells := topCells(gpu, w.Good.Queue.Now)
			total++
			if w.Latest.Err != nil {
				// What was free then may not be now.
				cells[1].text = "stale"
				for i := range cells {
					cells[i].style = dim
				}
			} else if gpu.State == gpuprobe.Free {
				free++
			}
			tab.add(append([]cell{host}, cells...)...)
		}
		waiting.add(&tab, w.Latest.Host, w.Latest.Value)
	}
	summary = fmt.Sprintf("%s  %d of %s free", time.Now().Format(time.TimeOnly), free, Count(total, "GPU")) + waiting.summary()
	if stale > 0 {
		summary += "; " + Count(stale, "host") + " stale"
	}
	return summary, tab.render(top.term.out)
}

func topCells(gpu gpuprobe.GPU, now time.Time) []cell {
	const index, model, state, user, held, holder = 0, 1, 2, 3, 6, 7
	all := cardCells([]gpuprobe.GPU{gpu}, now)
	var memory, utilization cell
	if gpu.MemoryUsedMiB != nil && gpu.MemoryTotalMiB != nil {
		memory.text = fmt.Sprintf("%.1f/%.0fG", float64(*gpu.MemoryUsedMiB)/1024, float64(*gpu.MemoryTotalMiB)/1024)
	}
	if gpu.Utilization != nil {
		utilization.text = fmt.Sprintf("%s %3d%%", bar(float64(*gpu.Utilization)/100, 8), *gpu.Utilization)
	}
	if all[holder].text == "" {
		all[holder] = cell{all[model].text, dim}
	}
	return []cell{all[index], all[state], all[user], memory, cmp.Or(idleCell(gpu, now), utilization), all[held], all[holder]}
}

func (top *Top) latest() []hosts.Result[gpuprobe.Snapshot] {
	top.mu.Lock()
	defer top.mu.Unlock()
	var latest []hosts.Result[gpuprobe.Snapshot]
	for _, w := range top.hosts {
		latest = append(latest, w.Latest)
	}
	return latest
}
