package view

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/jobctl"
	"github.com/fleet/fleet/internal/report"
)

var logStyles = []style{cyan, green, yellow, "35", "34"}

// LogPrinter returns the function that shows the lines of the listed jobs.
func (t *Terminal) LogPrinter(listed []hosts.Result[[]job.Job], withPrefix bool) func(jobctl.LogLine) {
	t.endProgress()
	hostWidth, nameWidth := 0, 0
	colours := map[string]style{}
	for _, result := range listed {
		for _, j := range result.Value {
			hostWidth = max(hostWidth, len(result.Host))
			nameWidth = max(nameWidth, len(withRank(j.Name, j)))
			colours[result.Host+j.Handle] = logStyles[len(colours)%len(logStyles)]
		}
	}
	return func(line jobctl.LogLine) {
		inPlace := line.Redraw && !t.JSON && t.out.terminal && t.err.terminal
		if line.Redraw && line.Text == "" && !inPlace {
			return
		}
		if t.JSON {
			event(t, report.NewLogLine(line))
			return
		}
		text := t.out.hostText(line.Text)
		if withPrefix {
			prefix := fmt.Sprintf("%-*s %-*s |", hostWidth, line.Host, nameWidth, printable(withRank(line.Job.Name, *line.Job)))
			text = t.out.paint(colours[line.Host+line.Job.Handle], prefix) + " " + text
		}
		switch {
		case !inPlace:
			t.write(t.out, text+"\n")
		case line.Text == "":
			t.setUnfinished(line.Host+line.Job.Handle, "")
		default:
			t.setUnfinished(line.Host+line.Job.Handle, strings.ReplaceAll(text, "\t", " "))
		}
		t.drawUnfinished()
	}
}

// setUnfinished notes what a job's unfinished line shows; "" for none.
func (t *Terminal) setUnfinished(key, text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := &t.progress
	if p.unfinished == nil {
		p.unfinished = map[string]string{}
	}
	p.unfinished[key] = text
	if text == "" {
		delete(p.unfinished, key)
	}
}

// drawUnfinished keeps the jobs' unfinished lines below the finished ones.
func (t *Terminal) drawUnfinished() {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := &t.progress
	if p.unfinished == nil || len(p.unfinished) == 0 && p.drawn == 0 {
		return
	}
	columns, rows := t.err.size()
	var shown []string
	for _, key := range slices.Sorted(maps.Keys(p.unfinished)) {
		shown = append(shown, p.unfinished[key])
	}
	t.redraw(shown[:min(len(shown), max(rows-2, 1))], columns)
}

// EndLogs takes the unfinished lines off the screen.
func (t *Terminal) EndLogs() { t.endProgress() }

// hostText passes a host's line to a pipe as it is, and to a terminal without control characters.
func (s stream) hostText(line string) string {
	if !s.isTTY {
		return line
	}
	fields := strings.Split(line[strings.LastIndexByte(strings.TrimRight(line, "\r"), '\r')+1:], "\t")
	for i, field := range fields {
		fields[i] = printable(field)
	}
	return strings.Join(fields, "\t")
}
