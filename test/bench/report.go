package main

import (
	"fmt"
	"strings"
	"time"
)

// A report is two Markdown tables: the targets, and all the times behind them.
type report struct{ targets, times []string }

// target adds a line to the first table.
func (r *report) target(work, measured, target string, met bool) {
	verdict := "**missed**"
	if target == "" {
		verdict = ""
	} else if met {
		verdict = "met"
	}
	r.targets = append(r.targets, tableLine(work, measured, target, verdict))
}

// atMost is the target that ours takes at most limit times as long as theirs.
func (r *report) atMost(work string, ours, theirs timing, limit float64) {
	measured := fmt.Sprintf("%s; %s %s: %.2f x", brief(ours.median()), theirs.name, brief(theirs.median()), ours.over(theirs))
	r.target(work, measured, fmt.Sprintf("at most %g x", limit), ours.over(theirs) <= limit)
}

// fasterBy is the target that theirs takes at least factor times as long as ours.
func (r *report) fasterBy(work string, ours, theirs timing, factor float64) {
	measured := fmt.Sprintf("%s; %s %s: %.2f x faster", brief(ours.median()), theirs.name, brief(theirs.median()), theirs.over(ours))
	r.target(work, measured, fmt.Sprintf("at least %g x faster", factor), theirs.over(ours) >= factor)
}

// addTimes compares each contender with the first.
func (r *report) addTimes(work string, timings []timing) {
	for _, t := range timings {
		spread := brief(t.times[0]) + " to " + brief(t.times[len(t.times)-1])
		r.times = append(r.times, tableLine(work, t.name, brief(t.median()), fmt.Sprintf("%.2f", t.over(timings[0])), spread,
			fmt.Sprint(len(t.times))))
		work = ""
	}
}

func (r *report) String() string {
	return table(r.targets, "Work", "Measured", "Target", "Result") + table(r.times, "Work", "By", "Median", "Ratio", "Range", "Runs")
}

func table(lines []string, heads ...string) string {
	return "\n" + tableLine(heads...) + strings.Repeat("|---", len(heads)) + "|\n" + strings.Join(lines, "")
}

func tableLine(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func brief(d time.Duration) string {
	if d < 100*time.Millisecond {
		return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}
