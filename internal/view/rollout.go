package view

import (
	"fmt"
	"strings"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/report"
	"github.com/fleet/fleet/internal/rollout"
	"github.com/fleet/fleet/internal/timing"
)

// A RolloutReport says how to show a rollout.
type RolloutReport struct {
	Options rollout.Options
	CSV     bool
	Before  []timing.Host // a saved run to set beside it, or nil
}

// RolledOut shows which container each host runs, and how long each phase took.
func (t *Terminal) RolledOut(results []hosts.Result[rollout.Outcome], how RolloutReport) {
	if results == nil {
		return
	}
	o := how.Options
	t.report.DryRun = o.DryRun
	hosts := make([]timing.Host, len(results))
	for i, result := range results {
		hosts[i] = timing.Host{Name: result.Host, Samples: result.Value.Samples}
	}
	stragglers := timing.Stragglers(hosts)

	if how.CSV {
		t.samplesCSV(results, o)
		t.write(t.err, runningTable(results, o).render(t.err))
	} else {
		t.printTable(runningTable(results, o))
		t.timings(hosts, stragglers, how.Before)
	}
	record(t, results, func(r rollout.Outcome) report.RolledOut {
		return report.NewRolledOut(r, o, hosts[r.Index], stragglers, how.Before)
	})
	if !how.CSV {
		t.printSummary(rolloutSummary(results, o))
	}
}

var runningStyles = map[rollout.Running]style{
	rollout.RunningNew: green, rollout.RunningOld: yellow, rollout.RunningNone: dim, rollout.RunningUnknown: red,
}

func runningTable(results []hosts.Result[rollout.Outcome], o rollout.Options) *table {
	tab := &table{header: []string{"HOST", "STATUS", "RUNS", "GPUS", "IMAGE"}}
	if o.DryRun {
		tab.header[2] = "WOULD RUN"
	}
	for _, result := range results {
		r, status, cards := result.Value, cell{text: string(result.Status)}, cell{}
		last := cell{text: r.RunningImage}
		switch result.Status {
		case hosts.Skipped:
			status.style = dim
			last.text = strings.TrimSpace(last.text + " (" + result.Err.Error() + ")")
		case hosts.Failed, hosts.Unreachable:
			status.style = red
		}
		if len(r.Jobs) > 0 && r.Running != rollout.RunningNone {
			cards = cardsCell(r.Jobs[0])
		}
		tab.add(cell{result.Host, bold}, status, cell{string(r.Running), runningStyles[r.Running]}, cards, last)
	}
	return tab
}

func rolloutSummary(results []hosts.Result[rollout.Outcome], o rollout.Options) string {
	var (
		done, cards, replaced int
		old                   []string
	)
	for _, result := range results {
		if r := result.Value; r.Running == rollout.RunningOld {
			old = append(old, result.Host)
		} else if result.Status == hosts.OK && len(r.Jobs) > 0 {
			done++
			cards += len(r.Jobs[0].GPUs)
			if r.Replaced {
				replaced++
			}
		}
	}
	gpus := "no GPU"
	if cards > 0 {
		gpus = Count(cards, "GPU")
	}
	summary := fmt.Sprintf("%s %s with %s on %s", tense(o.DryRun, "rolled out", "roll out"), o.Name, gpus, Count(done, "host"))
	switch {
	case o.Stop:
		summary = fmt.Sprintf("%s %s on %s", tense(o.DryRun, "stopped", "stop"), o.Name, Count(done, "host"))
	case done == 0:
		summary = tense(o.DryRun, "rolled out", "roll out") + " nothing"
	case o.DryRun && replaced > 0:
		summary += ", and stop " + Count(replaced, "old container")
	}
	if old != nil {
		summary += "; the old " + o.Name + " runs on " + FoldHosts(old)
	}
	return summary
}
