package view

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"
)

// fullScreen shows a title and a table that scrolls below its header, until ctx ends or the user quits.
func (t *Terminal) fullScreen(ctx context.Context, page func() (title, table string)) error {
	keyboard := int(os.Stdin.Fd())
	before, err := term.MakeRaw(keyboard)
	if err != nil {
		return err
	}
	t.setScreenTaken(true)
	_, _ = io.WriteString(t.out, "\x1b[?1049h\x1b[?25l")
	defer func() {
		_, _ = io.WriteString(t.out, "\x1b[?25h\x1b[?1049l")
		_ = term.Restore(keyboard, before)
		t.setScreenTaken(false)
	}()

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

// setScreenTaken silences all other output, and questions, while a full-screen view is up.
func (t *Terminal) setScreenTaken(taken bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.screenTaken = taken
}
