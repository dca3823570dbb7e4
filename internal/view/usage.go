package view

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/report"
	"github.com/fleet/fleet/internal/units"
	"github.com/fleet/fleet/internal/usage"
)

// UsageOptions say what to add up, and how to print it.
type UsageOptions struct {
	By    usage.By
	From  time.Time
	AsCSV bool
}

// Usage shows who has used the cards, and which hosts are missing from that.
func (t *Terminal) Usage(results []hosts.Result[[]usage.Entry], o UsageOptions) {
	t.endProgress()
	var (
		ledgers  [][]usage.Entry
		notAsked []string
	)
	for _, result := range results {
		if result.Err != nil {
			notAsked = append(notAsked, result.Host)
		} else {
			ledgers = append(ledgers, result.Value)
		}
	}
	entries := usage.Once(ledgers...)
	rows := usage.Tally(entries, o.By, o.From)
	t.report.Usage = new(report.NewUsage(rows))
	if o.AsCSV {
		t.write(t.out, usageCSV(o.By, *t.report.Usage))
	} else {
		t.printTable(usageTable(o.By, rows, t.out.terminal))
	}
	record(t, results, func([]usage.Entry) struct{} { return struct{}{} })
	if len(notAsked) > 0 && len(ledgers) > 0 {
		t.Warn("these figures leave out " + FoldHosts(notAsked) + ", which could not be asked")
	}
	if o.AsCSV || len(ledgers) == 0 {
		return
	}
	since := fmt.Sprintf("since %s, on %s", o.From.Format("2006-01-02 15:04"), Count(len(ledgers), "host"))
	total := usage.Total(entries, o.From)
	if total.Jobs == 0 {
		t.printSummary("no job of fleet's has had a card " + since)
		return
	}
	t.printSummary(fmt.Sprintf("%s GPU-hours in %s %s", gpuHours(total.GPUHours), Count(total.Jobs, "job"), since))
}

func usageTable(by usage.By, rows []usage.Row, hasBars bool) *table {
	const barWidth = 20
	tab := &table{
		header: []string{strings.ToUpper(string(by)), "JOBS", "RUNNING", "WAIT", "UTIL", "GPU-HOURS"},
		right:  map[int]bool{1: true, 2: true, 3: true, 4: true, 5: true}, oneLine: true,
	}
	if hasBars {
		tab.header = append(tab.header, "")
	}
	for _, row := range rows {
		utilization := "-"
		if row.Utilization != nil {
			utilization = fmt.Sprintf("%.0f%%", *row.Utilization)
		}
		share := 0.0
		if rows[0].GPUHours > 0 {
			share = row.GPUHours / rows[0].GPUHours
		}
		tab.add(cell{orDash(row.Key), bold}, number(row.Jobs), number(row.Running), cell{text: units.Span(row.MeanWait)},
			cell{text: utilization}, cell{text: gpuHours(row.GPUHours)}, cell{bar(share, barWidth), cyan})
	}
	return tab
}

// gpuHours shows a short job as more than nothing.
func gpuHours(hours float64) string {
	switch {
	case hours >= 1 || hours == 0:
		return fmt.Sprintf("%.1f", hours)
	case hours >= 0.01:
		return fmt.Sprintf("%.2f", hours)
	}
	return "<0.01"
}

func usageCSV(by usage.By, all []report.Usage) string {
	figure := func(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) }
	rows := [][]string{{string(by), "gpu_hours", "utilization", "jobs", "running", "mean_wait_seconds"}}
	for _, u := range all {
		utilization := ""
		if u.Utilization != nil {
			utilization = figure(*u.Utilization)
		}
		rows = append(rows, []string{
			asText(u.Key), figure(u.GPUHours), utilization, strconv.Itoa(u.Jobs), strconv.Itoa(u.Running), figure(u.MeanWaitSeconds),
		})
	}
	return csvText(rows)
}
