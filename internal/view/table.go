package view

import (
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

type cell struct {
	text  string
	style style
}

// A table's first column is the host, and its last may be long.
type table struct {
	header []string
	right  map[int]bool // columns of figures
	rows   [][]cell

	oneLine bool // never wrap a row
}

func (t *table) add(cells ...cell) { t.rows = append(t.rows, cells) }

// render aligns the columns. A terminal gets each host's name once and the last
// column wrapped; a pipe gets every cell of every row.
func (t *table) render(to stream) string {
	const (
		gap, narrowest = 2, 14
		widest         = 200 // a longer cell pushes its own row aside, and pads no other
	)
	rows := [][]cell{make([]cell, len(t.header))}
	for i, title := range t.header {
		rows[0][i] = cell{title, dim}
	}
	widths := make([]int, len(t.header))
	rows = append(rows, t.rows...)
	for r, given := range rows {
		row := make([]cell, len(t.header))
		copy(row, given)
		for i := range row {
			row[i].text = printable(row[i].text)
			if !to.terminal {
				row[i].text = orDash(row[i].text)
			}
			widths[i] = max(widths[i], min(ansi.StringWidth(row[i].text), widest))
		}
		rows[r] = row
	}

	last, indent := len(widths)-1, 0
	for _, width := range widths[:last] {
		indent += width + gap
	}
	columns, _ := to.size()
	var text strings.Builder
	for r, row := range rows {
		var line strings.Builder
		for i, c := range row[:last] {
			if i == 0 && to.terminal && r > 1 && rows[r-1][0].text == c.text {
				c.text = ""
			}
			padding := strings.Repeat(" ", max(widths[i]-ansi.StringWidth(c.text), 0))
			if t.right[i] {
				line.WriteString(padding + to.paint(c.style, c.text) + "  ")
			} else {
				line.WriteString(to.paint(c.style, c.text) + padding + "  ")
			}
		}
		end := row[last]
		room, width := columns-indent, ansi.StringWidth(end.text)
		isLongName := width > max(room, narrowest) && width <= columns && !strings.Contains(end.text, " ")
		if isLongName && !t.oneLine {
			// A name stays whole, to be copied.
			text.WriteString(strings.TrimRight(line.String(), " ") + "\n")
			line.Reset()
			line.WriteString(strings.Repeat(" ", columns-width))
		} else if room >= narrowest && !t.oneLine {
			end.text = strings.ReplaceAll(ansi.Wrap(end.text, room, ""), "\n", "\n"+strings.Repeat(" ", indent))
		}
		text.WriteString(strings.TrimRight(line.String()+to.paint(end.style, end.text), " ") + "\n")
	}
	return text.String()
}

// printTable writes a table that has rows, unless the result is JSON.
func (t *Terminal) printTable(tab *table) {
	t.endProgress()
	if !t.JSON && len(tab.rows) > 0 {
		t.write(t.out, tab.render(t.out))
	}
}

func number(n int) cell { return cell{text: strconv.Itoa(n)} }
