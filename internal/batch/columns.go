package batch

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/metrics"
	"github.com/fleet/fleet/internal/typo"
)

// mostColumns keeps the table finite if each task names its metrics anew.
const mostColumns = 1000

// A Column is one of the table of results.
type Column struct {
	Title string
	Cell  func(Row) metrics.Scalar
}

// The titles of the columns that every table has.
const (
	TaskColumn  = "task"
	StateColumn = "state"
	JobColumn   = "job"
	NoteColumn  = "note"
)

// Columns returns task, the values, state, the metrics and job, and how many metrics there was no room for.
// A value or a metric whose name is taken gets "values." or "metrics." in front.
func (r *Results) Columns() (columns []Column, leftOut int) {
	taken := map[string]bool{TaskColumn: true, StateColumn: true, JobColumn: true, NoteColumn: true}
	addText := func(title string, text func(Row) string) {
		columns = append(columns, Column{title, func(row Row) metrics.Scalar { return metrics.Scalar{Kind: metrics.Text, Text: text(row)} }})
	}
	addScalars := func(prefix string, of func(Row) []metrics.Scalar) {
		names := r.namesOf(of)
		leftOut += max(len(names)-mostColumns, 0)
		for _, name := range names[:min(len(names), mostColumns)] {
			title := name
			for taken[title] {
				title = prefix + title
			}
			taken[title] = true
			columns = append(columns, Column{title, func(row Row) metrics.Scalar { return scalarCalled(name, of(row)) }})
		}
	}
	addText(TaskColumn, func(row Row) string { return row.Name })
	addScalars("values.", func(row Row) []metrics.Scalar { return row.Values })
	addText(StateColumn, func(row Row) string { return string(row.State) })
	addScalars("metrics.", func(row Row) []metrics.Scalar { return row.Metrics })
	addText(JobColumn, func(row Row) string { return row.ShortID() })
	return columns, leftOut
}

// namesOf returns the names of the scalars, in the order in which they first come.
func (r *Results) namesOf(of func(Row) []metrics.Scalar) (names []string) {
	seen := map[string]bool{}
	for _, row := range r.Rows {
		for _, scalar := range of(row) {
			if !seen[scalar.Name] {
				seen[scalar.Name] = true
				names = append(names, scalar.Name)
			}
		}
	}
	return names
}

func scalarCalled(name string, scalars []metrics.Scalar) metrics.Scalar {
	if i := slices.IndexFunc(scalars, func(s metrics.Scalar) bool { return s.Name == name }); i >= 0 {
		return scalars[i]
	}
	return metrics.Scalar{}
}

// SortedBy returns the rows in the order of the column that key names: the least first, or the greatest with a minus in front.
func (r *Results) SortedBy(key string) ([]Row, error) {
	columns, _ := r.Columns()
	var titles []string
	for _, column := range columns {
		titles = append(titles, column.Title)
	}
	title, descends := key, false
	if !slices.Contains(titles, key) {
		title, descends = strings.CutPrefix(key, "-")
	}
	i := slices.Index(titles, title)
	if i < 0 {
		i = slices.IndexFunc(titles, func(other string) bool { return strings.EqualFold(other, title) })
	}
	if i < 0 {
		return nil, unknownColumn(title, titles)
	}
	return slices.SortedStableFunc(slices.Values(r.Rows), func(a, b Row) int {
		return metrics.Compare(columns[i].Cell(a), columns[i].Cell(b), descends)
	}), nil
}

func unknownColumn(title string, titles []string) error {
	const mostNamed = 30
	err := fmt.Errorf("no task has a value or a metric called %q", title)
	if nearest, isTypo := typo.Nearest(title, titles); isTypo {
		return hint.Usage(err, "did you mean %q?", nearest)
	}
	return hint.Usage(err, "--sort takes one of: %s", strings.Join(titles[:min(len(titles), mostNamed)], ", "))
}
