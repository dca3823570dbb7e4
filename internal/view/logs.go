package view

import (
	"fmt"
	"strings"

	"github.com/fleet/fleet/fleet"
	"github.com/fleet/fleet/internal/report"
)

var logStyles = []style{cyan, green, yellow, "35", "34"}

// LogPrinter returns the function that shows the lines of the listed jobs.
func (t *Terminal) LogPrinter(listed []fleet.Result[[]fleet.Job], withPrefix bool) func(fleet.LogLine) {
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
	return func(line fleet.LogLine) {
		if t.JSON {
			event(t, report.NewLogLine(line))
			return
		}
		text := t.out.hostText(line.Text)
		if withPrefix {
			prefix := fmt.Sprintf("%-*s %-*s |", hostWidth, line.Host, nameWidth, printable(withRank(line.Job.Name, *line.Job)))
			text = t.out.paint(colours[line.Host+line.Job.Handle], prefix) + " " + text
		}
		t.write(t.out, text+"\n")
	}
}

// hostText passes a host's line to a pipe as it is, and to a terminal without control characters.
func (s stream) hostText(line string) string {
	if !s.obeys {
		return line
	}
	fields := strings.Split(line[strings.LastIndexByte(strings.TrimRight(line, "\r"), '\r')+1:], "\t")
	for i, field := range fields {
		fields[i] = printable(field)
	}
	return strings.Join(fields, "\t")
}
