package view

import (
	"fmt"

	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/report"
	"github.com/fleet/fleet/internal/ship"
)

// Shipped shows what each host got of an image.
func (t *Terminal) Shipped(results []hosts.Result[ship.Shipped], dryRun bool) {
	t.report.DryRun = dryRun
	tab := table{header: []string{"HOST", "IMAGE ID", "LAYERS", "SENT", "STATE"}, right: map[int]bool{2: true, 3: true}}
	var (
		image     string
		got, had  int
		totalSent int64
	)
	for _, result := range results {
		s := result.Value
		if result.Status != hosts.OK {
			continue
		}
		state, sent := cell{"verified", green}, byteSize(s.BytesSent)
		if dryRun {
			state, sent = cell{"would be sent", yellow}, ""
		}
		image = s.Image
		totalSent += s.BytesSent
		if s.Present {
			state = cell{"already there", dim}
			had++
		} else {
			got++
		}
		tab.add(cell{result.Host, bold}, cell{text: docker.ShortImageID(s.ImageID)}, cell{text: fmt.Sprintf("%d/%d", s.LayersSent, s.Layers)},
			cell{text: sent}, state)
	}
	t.printTable(&tab)
	record(t, results, report.NewShipped)
	if got+had == 0 {
		return
	}
	summary := fmt.Sprintf("%s %s to %s", tense(dryRun, "shipped", "ship"), image, Count(got, "host"))
	if totalSent > 0 {
		summary += " (" + byteSize(totalSent) + ")"
	}
	if had > 0 {
		summary += fmt.Sprintf("; %s had it", Count(had, "host"))
	}
	t.printSummary(summary)
}
