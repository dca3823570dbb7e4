package view

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/fleet/fleet/internal/batch"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/metrics"
	"github.com/fleet/fleet/internal/report"
)

// Results shows rows, which are those of r in some order, as a table or as CSV.
func (t *Terminal) Results(r *batch.Results, rows []batch.Row, asCSV bool) {
	t.endProgress()
	columns, leftOut := r.Columns()
	counts := map[job.State]int{}
	tasks := []report.Task{}
	for _, row := range rows {
		counts[row.State]++
		if t.JSON {
			tasks = append(tasks, report.NewRow(row))
		}
	}
	t.report.Tasks = &tasks
	if asCSV {
		t.write(t.out, resultsCSV(columns, rows))
	} else {
		t.printTable(resultsTable(columns, rows, t.out.terminal))
	}
	record(t, r.Hosts, func(struct{}) struct{} { return struct{}{} })
	if leftOut > 0 && !t.JSON {
		t.Warn(fmt.Sprintf("the table has no room for %s; --json has all", Count(leftOut, "more column")))
	}
	if versions := countVersions(rows); versions > 1 {
		t.Warn(fmt.Sprintf("these results come from %d versions of the code; 'fleet batch FILE --status' shows each task's", versions))
	}
	if !asCSV {
		summary, _, _ := summarizeStates(counts)
		t.printSummary(r.Name + ": " + summary)
	}
}

// countVersions counts the versions of the code that gave metrics.
func countVersions(rows []batch.Row) int {
	versions := map[string]bool{}
	for _, row := range rows {
		if row.Code != "" && len(row.Metrics) > 0 {
			versions[row.Code] = true
		}
	}
	return len(versions)
}

func rowNote(row batch.Row) string {
	return strings.Trim(taskNote(row.Task)+", "+row.Problem, ", ")
}

func resultsTable(columns []batch.Column, rows []batch.Row, rounds bool) *table {
	tab := &table{right: map[int]bool{}}
	for _, column := range columns {
		tab.header = append(tab.header, column.Title)
	}
	hasNotes := false
	for _, row := range rows {
		var cells []cell
		for i, column := range columns {
			scalar := column.Cell(row)
			tab.right[i] = tab.right[i] || scalar.Kind == metrics.Number
			switch {
			case column.Title == batch.TaskColumn:
				cells = append(cells, cell{scalar.Text, bold})
			case column.Title == batch.StateColumn:
				cells = append(cells, stateCell(row.Job))
			case rounds:
				cells = append(cells, cell{text: rounded(scalar)})
			default:
				cells = append(cells, cell{text: scalar.Text})
			}
		}
		hasNotes = hasNotes || rowNote(row) != ""
		tab.add(append(cells, cell{text: rowNote(row)})...)
	}
	if hasNotes {
		tab.header = append(tab.header, batch.NoteColumn)
	}
	return tab
}

// rounded spares a person the seventeen digits of a float.
func rounded(s metrics.Scalar) string {
	const digits = 6
	if s.Kind != metrics.Number || !strings.Contains(s.Text, ".") || len(s.Text) <= digits+2 {
		return s.Text
	}
	return strconv.FormatFloat(s.Float(), 'g', digits, 64)
}

func resultsCSV(columns []batch.Column, rows []batch.Row) string {
	var header []string
	for _, column := range columns {
		header = append(header, asText(column.Title))
	}
	all := [][]string{append(header, batch.NoteColumn)}
	for _, row := range rows {
		var cells []string
		for _, column := range columns {
			cells = append(cells, csvCell(column.Cell(row)))
		}
		all = append(all, append(cells, asText(rowNote(row))))
	}
	return csvText(all)
}

// csvCell leaves a number a number, unless it is a whole one of which a spreadsheet would drop digits.
func csvCell(s metrics.Scalar) string {
	const exactDigits = 15
	isLongInteger := !strings.ContainsAny(s.Text, ".eE") && len(strings.TrimPrefix(s.Text, "-")) > exactDigits
	if s.Kind == metrics.Truth || s.Kind == metrics.Number && !isLongInteger {
		return s.Text
	}
	return asText(s.Text)
}
