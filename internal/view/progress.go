package view

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/units"
)

const (
	frameTime = 100 * time.Millisecond
	// Quick commands show no progress at all.
	firstFrameDelay = 300 * time.Millisecond
)

var spinner = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

// progress is a line for each host, redrawn in place on stderr.
type progress struct {
	hosts  []*activity
	byName map[string]*activity
	timer  *time.Timer // nil when nothing is live
	paused bool
	isOff  bool // for the rest of the command
	drawn  int  // lines on the screen
	frame  int

	unfinished map[string]string // by host and job: the lines that logs -f redraws
}

type activity struct {
	hosts.Event
	since time.Time
	told  string // the last step that a pipe was told of
}

// Progress shows what a host is doing.
func (t *Terminal) Progress(event hosts.Event) {
	if event.Log {
		t.Logf("%s: %s", event.Host, event.Detail)
	}
	if news := t.noteEvent(event); news != "" {
		t.Note("%s: %s", event.Host, news)
	}
}

func (t *Terminal) noteEvent(event hosts.Event) (news string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := &t.progress
	a := p.byName[event.Host]
	if a == nil {
		a = new(activity)
		if p.byName == nil {
			p.byName = map[string]*activity{}
		}
		p.hosts = append(p.hosts, a)
		p.byName[event.Host] = a
	}
	if a.Step != event.Step {
		a.since = time.Now()
	}
	a.Event = event
	if t.err.terminal {
		if p.timer == nil && event.Step != "" && !p.isOff {
			p.timer = time.AfterFunc(firstFrameDelay, t.drawProgress)
		}
		return ""
	}
	news = event.Step
	if news == "wait" {
		news += ": " + event.Detail
	}
	mayTakeLong := event.Step == "wait" || event.Step == hosts.InstallStep
	isWanted := t.Steps || mayTakeLong
	if !isWanted || news == "" || news == "probe" || news == a.told {
		return ""
	}
	a.told = news
	return news
}

// turnOffProgress keeps progress from being drawn over a job's own output.
func (t *Terminal) turnOffProgress() {
	t.mu.Lock()
	t.progress.isOff = true
	t.mu.Unlock()
	t.endProgress()
}

func (t *Terminal) drawProgress() {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := &t.progress
	if p.timer == nil {
		return
	}
	p.timer.Reset(frameTime)
	if p.paused || t.screenTaken {
		return
	}
	p.frame++
	columns, rows := t.err.size()
	t.redraw(t.progressLines(min(rows-2, 20)), columns)
}

// redraw puts lines in the place of those that were last drawn. It needs t.mu.
func (t *Terminal) redraw(lines []string, columns int) {
	p := &t.progress
	var text strings.Builder
	if p.drawn > 0 {
		fmt.Fprintf(&text, "\r\x1b[%dA", p.drawn)
	}
	for _, line := range lines {
		text.WriteString(ansi.Truncate(line, columns-1, "…") + "\x1b[K\n")
	}
	_, _ = io.WriteString(t.err, text.String()+"\x1b[J")
	p.drawn = len(lines)
}

func (t *Terminal) progressLines(room int) []string {
	p := &t.progress
	shown := slices.Clone(p.hosts)
	if len(shown) > room {
		shown = slices.DeleteFunc(shown, func(a *activity) bool { return a.Step == "" })
	}
	busy := len(shown)
	shown = shown[:min(len(shown), max(room, 1))]
	slices.SortFunc(shown, func(a, b *activity) int { return compareNames(a.Host, b.Host) })
	width := 0
	for _, a := range shown {
		width = max(width, len(a.Host))
	}
	var lines []string
	for _, a := range shown {
		if a.Step == "" {
			lines = append(lines, t.err.paint(dim, "· "+a.Host))
			continue
		}
		detail := printable(a.Detail)
		if a.Total > 0 {
			detail = bar(float64(a.Done)/float64(a.Total), 20) + " " + byteSize(a.Done) + " of " + byteSize(a.Total)
		}
		lines = append(lines, fmt.Sprintf("%s %-*s  %-7s %4s  %s", t.err.paint(cyan, string(spinner[p.frame%len(spinner)])),
			width, a.Host, a.Step, units.Span(time.Since(a.since)), t.err.paint(dim, detail)))
	}
	if len(shown) < len(p.hosts) {
		lines = append(lines, t.err.paint(dim, fmt.Sprintf("  %d hosts at work, %d done", busy, len(p.hosts)-busy)))
	}
	return lines
}

// compareNames puts gpu2 before gpu10.
func compareNames(a, b string) int {
	if len(a) != len(b) {
		return len(a) - len(b)
	}
	return strings.Compare(a, b)
}

func bar(fraction float64, width int) string {
	full := int(min(max(fraction, 0), 1) * float64(width))
	return strings.Repeat("█", full) + strings.Repeat("░", width-full)
}

// eraseProgress needs t.mu. The next frame draws it again.
func (t *Terminal) eraseProgress() {
	if p := &t.progress; p.drawn > 0 {
		fmt.Fprintf(t.err, "\r\x1b[%dA\x1b[J", p.drawn)
		p.drawn = 0
	}
}

// endProgress takes the progress off the screen. The next event starts it anew, unless it is off.
func (t *Terminal) endProgress() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.eraseProgress()
	if t.progress.timer != nil {
		t.progress.timer.Stop()
	}
	t.progress = progress{paused: t.progress.paused, isOff: t.progress.isOff}
}

func (t *Terminal) pauseProgress(paused bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.eraseProgress()
	t.progress.paused = paused
}
