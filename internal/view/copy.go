package view

import (
	"fmt"

	"github.com/fleet/fleet/internal/filecopy"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/report"
)

// Copied shows what put or get copied for each host.
func (t *Terminal) Copied(results []hosts.Result[filecopy.Copied], dryRun bool) {
	t.report.DryRun = dryRun
	tab := table{header: []string{"HOST", "FILES", "SIZE", "TO"}, right: map[int]bool{1: true, 2: true}}
	var total filecopy.Copied
	for _, result := range results {
		if c := result.Value; c.Files > 0 || result.Err == nil {
			tab.add(cell{result.Host, bold}, number(c.Files), cell{text: byteSize(c.Bytes)}, cell{text: c.Path})
			total.Files += c.Files
			total.Bytes += c.Bytes
			total.Unchanged += c.Unchanged
		}
	}
	t.printTable(&tab)
	record(t, results, report.NewCopied)
	summary := fmt.Sprintf("%s %s (%s)", tense(dryRun, "copied", "copy"), Count(total.Files, "file"), byteSize(total.Bytes))
	if total.Unchanged > 0 {
		summary += fmt.Sprintf(", %d of them unchanged", total.Unchanged)
	}
	t.printSummary(summary)
}
