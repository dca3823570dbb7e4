package view

import (
	"fmt"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/report"
	"github.com/fleet/fleet/internal/results"
)

// Fetched shows what came home from each host.
func (t *Terminal) Fetched(outcomes []hosts.Result[results.Fetched], dryRun bool) {
	t.report.DryRun = dryRun
	tab := table{header: []string{"HOST", "FILES", "SIZE", "UNCHANGED", "LOGS", "TO"}, right: map[int]bool{1: true, 2: true, 3: true, 4: true}}
	var total results.Fetched
	for _, result := range outcomes {
		if got := result.Value; got.Files+got.Unchanged+got.Logs > 0 {
			tab.add(cell{result.Host, bold}, number(got.Files), cell{text: byteSize(got.Bytes)}, number(got.Unchanged), number(got.Logs),
				cell{text: shortPath(got.Dir)})
			total.Files += got.Files
			total.Bytes += got.Bytes
			total.Logs += got.Logs
		}
	}
	t.printTable(&tab)
	record(t, outcomes, report.NewFetched)
	t.printSummary(fmt.Sprintf("%s %s (%s) and %s", tense(dryRun, "fetched", "fetch"), Count(total.Files, "file"), byteSize(total.Bytes),
		Count(total.Logs, "log")))
}
