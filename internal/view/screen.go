package view

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
)

// fullScreen shows a title and a table that scrolls below its header, until ctx ends or the user quits.
func (t *Terminal) fullScreen(ctx context.Context, page func() (title, table string)) error {
	const enter, leave = "\x1b[?1049h\x1b[?25l", "\x1b[?25h\x1b[?1049l"
	taken, err := t.takeScreen(leave)
	if err != nil {
		return err
	}
	defer taken.giveBack(leave)
	_, _ = io.WriteString(t.out, enter)

	redraw := time.NewTicker(250 * time.Millisecond)
	defer redraw.Stop()
	for first, drawn := 0, ""; ; {
		title, table := page()
		var frame string
		var room int
		frame, first, room = t.frame(title, table, first)
		if frame != drawn {
			_, _ = io.WriteString(t.out, frame)
			drawn = frame
		}
		select {
		case <-ctx.Done():
			return nil
		case <-redraw.C:
		case key, open := <-typed():
			if !open || strings.ContainsAny(key, "qQ\x03\x04") {
				return nil
			}
			first += scrollBy(key, room)
		}
	}
}

// scrollBy returns how many rows a key moves down.
func scrollBy(key string, page int) int {
	switch key {
	case "j", "\x1b[B": // arrow down
		return 1
	case "k", "\x1b[A":
		return -1
	case " ", "\x1b[6~": // page down
		return page
	case "b", "\x1b[5~":
		return -page
	}
	return 0
}

// frame returns the screen from row first on, that row once it is in range, and how many rows fit.
func (t *Terminal) frame(title, table string, first int) (frame string, _, room int) {
	columns, height := t.out.size()
	rows := strings.Split(strings.TrimSuffix(table, "\n"), "\n")
	header, rows := rows[0], rows[1:]
	room = max(height-3, 1)
	first = max(min(first, len(rows)-room), 0)
	last := min(first+room, len(rows))
	footer := "q quits"
	if len(rows) > room {
		footer = fmt.Sprintf("rows %d-%d of %d; arrows, space and b scroll; %s", first+1, last, len(rows), footer)
	}
	lines := append(append([]string{t.out.paint(bold, title), header}, rows[first:last]...), t.out.paint(dim, footer))
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, columns-1, "…") + "\x1b[K"
	}
	return "\x1b[H" + strings.Join(lines, "\r\n") + "\x1b[J", first, room
}
