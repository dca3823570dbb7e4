package view

import (
	"fmt"
	"strings"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/launch/deploy"
	"github.com/fleet/fleet/internal/report"
)

// Deployed shows what a deploy started, or would start.
func (t *Terminal) Deployed(results []hosts.Result[deploy.Deployed], dryRun bool) {
	t.report.DryRun = dryRun
	t.endProgress()
	var (
		tab                    = table{header: []string{"HOST", "GPUS", "STATE", "JOB"}}
		prepared               messageGroups
		jobs, cards, hostCount int
		tunnel                 string
	)
	for _, result := range results {
		host, before := cell{result.Host, bold}, jobs
		if result.Value.Prepared {
			prepared.add(result.Host, describePreparation(result.Value), "")
		}
		for _, j := range result.Value.Jobs {
			name := j.Name
			if j.Port != 0 {
				name += fmt.Sprintf(" (port %d)", j.Port)
			}
			if j.Port != 0 && j.State == job.Running && tunnel == "" {
				tunnel = fmt.Sprintf("fleet on %s tunnel %s", result.Host, j.Name)
			}
			if j.State == job.Running || j.State == job.Done || dryRun {
				jobs++
				cards += len(j.GPUs)
			}
			tab.add(host, cardsCell(j), stateCell(j), cell{text: name})
		}
		switch {
		case jobs > before:
			hostCount++
		case result.Status == hosts.Skipped:
			tab.add(host, cell{}, cell{"skipped", dim}, cell{result.Err.Error(), dim})
		}
	}
	for _, c := range prepared.list {
		t.Note("%s: %s", FoldHosts(c.hosts), c.message)
	}
	t.printTable(&tab)
	record(t, results, report.NewDeployed)
	if jobs == 0 {
		return
	}
	t.printSummary(fmt.Sprintf("%s %s with %s on %s", tense(dryRun, "started", "start"), Count(jobs, "job"), Count(cards, "GPU"),
		Count(hostCount, "host")))
	if tunnel != "" {
		t.Note("open it with: %s", tunnel)
	}
}

func describePreparation(d deploy.Deployed) string {
	parts := []string{"no file changed", "image unchanged, not built"}
	if sent := d.Uploaded; sent.Sent > 0 {
		parts[0] = fmt.Sprintf("sent %s (%s)", Count(sent.Sent, "file"), byteSize(sent.Bytes))
		if sent.Unchanged > 0 {
			parts[0] += fmt.Sprintf(", %d unchanged", sent.Unchanged)
		}
	}
	if d.Built {
		parts[1] = "image built"
	}
	if d.Built && d.BuiltOn != "" {
		parts[1] += " on " + d.BuiltOn
	}
	if d.BytesShipped > 0 {
		parts = append(parts, "shipped "+byteSize(d.BytesShipped))
	}
	return strings.Join(parts, "; ")
}
