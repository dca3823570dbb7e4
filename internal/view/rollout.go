package view

import (
	"fmt"
	"strings"

	"github.com/fleet/fleet/fleet"
	"github.com/fleet/fleet/internal/timing"
)

// A RolloutReport says how to show a rollout.
type RolloutReport struct {
	Options fleet.RolloutOptions
	CSV     bool
	Before  []timing.Host // a saved run to set beside it, or nil
}

// rolloutJSON is a stored format: timing.Read takes it back.
type rolloutJSON struct {
	Name         string          `json:"name"`
	Image        *string         `json:"image"`
	ImageID      *string         `json:"image_id"`
	Rank         int             `json:"rank"`
	Cold         bool            `json:"cold"`
	Running      fleet.Running   `json:"running"`
	RunningImage *string         `json:"running_image"`
	BytesSent    int64           `json:"bytes_sent"`
	Seconds      timing.Seconds  `json:"seconds"`
	Before       *timing.Seconds `json:"seconds_before,omitempty"`
	Straggler    []timing.Phase  `json:"straggler"`
	Samples      []timing.Sample `json:"samples"`
	jobsJSON
}

// RolledOut shows which container each host runs, and how long each phase took.
func (t *Terminal) RolledOut(results []fleet.Result[fleet.RolledOut], report RolloutReport) {
	if results == nil {
		return
	}
	o := report.Options
	t.document.DryRun = o.DryRun
	hosts := make([]timing.Host, len(results))
	for i, result := range results {
		hosts[i] = timing.Host{Name: result.Host, Samples: result.Value.Samples}
	}
	stragglers := timing.Stragglers(hosts)

	if report.CSV {
		t.samplesCSV(results, o)
		t.write(t.err, runningTable(results, o).render(t.err))
	} else {
		t.printTable(runningTable(results, o))
		t.timings(hosts, stragglers, report.Before)
	}
	record(t, results, func(r fleet.RolledOut) rolloutJSON {
		host := hosts[r.Rank]
		out := rolloutJSON{
			Name: o.Name, Image: orNull(o.Image), ImageID: orNull(r.ImageID), Rank: r.Rank, Cold: o.Cold,
			Running: r.Running, RunningImage: orNull(r.RunningImage), BytesSent: r.BytesSent,
			Seconds: host.Typical(), Straggler: []timing.Phase{}, Samples: orEmpty(r.Samples), jobsJSON: toJobsJSON(r.Jobs),
		}
		for _, s := range stragglers {
			if s.Host == host.Name {
				out.Straggler = append(out.Straggler, s.Phase)
			}
		}
		for _, before := range report.Before {
			if before.Name == host.Name {
				out.Before = new(before.Typical())
			}
		}
		return out
	})
	if !report.CSV {
		t.closing(rolloutSummary(results, o))
	}
}

var runningStyles = map[fleet.Running]style{fleet.RunningNew: green, fleet.RunningOld: yellow, fleet.RunningNone: dim, fleet.RunningUnknown: red}

func runningTable(results []fleet.Result[fleet.RolledOut], o fleet.RolloutOptions) *table {
	tab := &table{header: []string{"HOST", "STATUS", "RUNS", "GPUS", "IMAGE"}}
	if o.DryRun {
		tab.header[2] = "WOULD RUN"
	}
	for _, result := range results {
		r, status, cards := result.Value, cell{text: string(result.Status)}, cell{}
		last := cell{text: r.RunningImage}
		switch result.Status {
		case fleet.Skipped:
			status.style, last.text = dim, strings.TrimSpace(last.text+" ("+result.Err.Error()+")")
		case fleet.Failed, fleet.Unreachable:
			status.style = red
		}
		if len(r.Jobs) > 0 && r.Running != fleet.RunningNone {
			cards = cardsCell(r.Jobs[0])
		}
		tab.add(cell{result.Host, bold}, status, cell{string(r.Running), runningStyles[r.Running]}, cards, last)
	}
	return tab
}

func rolloutSummary(results []fleet.Result[fleet.RolledOut], o fleet.RolloutOptions) string {
	var (
		done, cards, replaced int
		old                   []string
	)
	for _, result := range results {
		if r := result.Value; r.Running == fleet.RunningOld {
			old = append(old, result.Host)
		} else if result.Status == fleet.OK && len(r.Jobs) > 0 {
			if done, cards = done+1, cards+len(r.Jobs[0].GPUs); r.Replaced {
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
