package view

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/fleet/fleet/internal/timing"
)

// phaseMarks fill the bars, and tell the phases apart without colour.
var phaseMarks = []string{"█", "░", "▓", "▒"}

func secondsCell(seconds *float64, how style) cell {
	if seconds == nil {
		return cell{"-", dim}
	}
	return cell{fmt.Sprintf("%.2f", *seconds), how}
}

func secondsTable(first, last string) *table {
	tab := &table{header: []string{first}, right: map[int]bool{}}
	for i, phase := range timing.Columns {
		tab.header = append(tab.header, strings.ToUpper(string(phase)))
		tab.right[i+1] = true
	}
	tab.header = append(tab.header, last)
	return tab
}

func (t *table) addSeconds(label cell, of func(timing.Phase) cell, last string) {
	row := []cell{label}
	for _, phase := range timing.Columns {
		row = append(row, of(phase))
	}
	t.add(append(row, cell{last, cyan})...)
}

// timings shows the hosts' times, if any run went well.
func (t *Terminal) timings(hosts []timing.Host, stragglers []timing.Straggler, before []timing.Host) {
	if t.JSON || timing.Values(timing.Total, hosts...) == nil {
		return
	}
	hosts = slices.DeleteFunc(slices.Clone(hosts), func(h timing.Host) bool { return timing.Values(timing.Total, h) == nil })
	runs, longest, nameWidth := 0, 0.0, len("SECONDS")
	for _, host := range hosts {
		runs = max(runs, len(timing.Values(timing.Total, host)))
		longest = max(longest, *host.Typical().Of(timing.Total))
		nameWidth = max(nameWidth, ansi.StringWidth(host.Name))
	}
	const figuresWidth = 5*8 + 3
	columns, _ := t.out.size()
	barWidth, legend := min(columns-nameWidth-figuresWidth, 40), "RUNS"
	if barWidth >= 12 {
		legend = "█image ░stop ▓start ▒ready"
	}

	tab := secondsTable("SECONDS", legend)
	for _, host := range hosts {
		last := strconv.Itoa(len(timing.Values(timing.Total, host)))
		if barWidth >= 12 {
			last = phaseBar(host.Typical(), float64(barWidth)/max(longest, 0.01))
		}
		tab.addSeconds(cell{host.Name, bold}, func(phase timing.Phase) cell {
			median := timing.Values(phase, host).Median()
			if slices.ContainsFunc(stragglers, func(s timing.Straggler) bool { return s.Host == host.Name && s.Phase == phase }) {
				return secondsCell(median, yellow)
			}
			return secondsCell(median, plain)
		}, last)
	}
	statistic := func(label string, of func(timing.Series) *float64) {
		tab.addSeconds(cell{label, dim}, func(phase timing.Phase) cell { return secondsCell(of(timing.Values(phase, hosts...)), plain) }, "")
	}
	percentile := func(percent int) func(timing.Series) *float64 {
		return func(s timing.Series) *float64 { return s.Percentile(percent) }
	}
	statistic("median", timing.Series.Median)
	statistic("p95", percentile(95))
	if runs > 1 {
		statistic("min", percentile(0))
		statistic("max", percentile(100))
		statistic("stddev", timing.Series.Deviation)
	}
	t.Print("")
	t.printTable(tab)
	if runs > 1 {
		t.Print("each host shows its median of %d runs; the rows below them are over all samples", runs)
	}
	for _, s := range stragglers {
		t.Print("straggler: %s took %.2f s in %s, where the others took %.2f s", s.Host, s.Seconds, s.Phase, s.Others)
	}
	if before != nil {
		t.Print("")
		t.printTable(comparison(hosts, before))
	}
	t.Print("")
}

// phaseBar rounds where each phase ends, so that the whole is as long as its total.
func phaseBar(times timing.Seconds, marksPerSecond float64) string {
	var (
		text  strings.Builder
		sum   float64
		drawn int
	)
	for i, phase := range timing.Phases {
		if seconds := times.Of(phase); seconds != nil {
			sum += *seconds
		}
		end := int(math.Round(sum * marksPerSecond))
		text.WriteString(strings.Repeat(phaseMarks[i], end-drawn))
		drawn = end
	}
	return text.String()
}

// comparison sets medians side by side: of each host that is in both runs, and of all.
func comparison(now, before []timing.Host) *table {
	tab := secondsTable("MEDIANS", "RUN")
	compare := func(label string, now, before []timing.Host) {
		median := func(hosts []timing.Host) func(timing.Phase) cell {
			return func(phase timing.Phase) cell { return secondsCell(timing.Values(phase, hosts...).Median(), plain) }
		}
		tab.addSeconds(cell{label, bold}, median(before), "before")
		tab.addSeconds(cell{label, bold}, median(now), "now")
		tab.addSeconds(cell{label, bold}, func(phase timing.Phase) cell {
			return changeCell(timing.Values(phase, now...).Median(), timing.Values(phase, before...).Median())
		}, "change")
	}
	for _, host := range now {
		if i := slices.IndexFunc(before, func(h timing.Host) bool { return h.Name == host.Name }); i >= 0 && len(now)+len(before) > 2 {
			compare(host.Name, []timing.Host{host}, before[i:i+1])
		}
	}
	compare("all", now, before)
	return tab
}

func changeCell(now, before *float64) cell {
	if now == nil || before == nil {
		return cell{"-", dim}
	}
	change := math.Round((*now-*before)*100)/100 + 0 // adding 0 turns -0 into 0
	text := fmt.Sprintf("%+.2f", change)
	switch {
	case math.Abs(change) <= max(*before/10, 0.05):
		return cell{text, dim}
	case change < 0:
		return cell{text, green}
	default:
		return cell{text, red}
	}
}
