// Package view shows results: tables and live progress on a terminal, plain
// lines in a pipe, and JSON.
package view

import (
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/term"

	"github.com/fleet/fleet/internal/report"
)

// A stream is stdout or stderr.
type stream struct {
	io.Writer
	fd       int
	isTTY    bool // it may obey control characters, even if TERM is dumb
	terminal bool // fleet can draw on it
	colour   bool
}

func newStream(file *os.File) stream {
	s := stream{Writer: file, fd: int(file.Fd())}
	s.isTTY = term.IsTerminal(s.fd)
	s.terminal = s.isTTY && os.Getenv("TERM") != "dumb" && enableEscapes(file)
	s.colour = s.terminal && os.Getenv("NO_COLOR") == ""
	return s
}

// size returns 0, 0 for a pipe.
func (s stream) size() (columns, rows int) {
	if !s.terminal {
		return 0, 0
	}
	if columns, rows, err := term.GetSize(s.fd); err == nil && columns > 0 && rows > 0 {
		return columns, rows
	}
	return 80, 24
}

// A style is the parameters of an ANSI colour sequence.
type style string

const (
	plain  style = ""
	bold   style = "1"
	dim    style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	cyan   style = "36"
)

func (s stream) paint(how style, text string) string {
	if !s.colour || how == plain || text == "" {
		return text
	}
	return "\x1b[" + string(how) + "m" + text + "\x1b[0m"
}

// A Terminal is where a command's output goes. It is safe for concurrent use.
type Terminal struct {
	// JSON replaces all that goes to stdout by one document.
	JSON    bool
	Verbose bool
	// Steps makes a pipe get a line for each step of a host, where a terminal has live progress.
	Steps bool

	out, err stream
	stdout   *checkedWriter
	report   *report.Report

	jobsShown sync.Map // by host

	mu          sync.Mutex
	progress    progress
	screenTaken bool
	streamed    bool // lines of JSON came before the document
}

// New returns the Terminal of the process's stdout and stderr. What it shows also goes into r.
func New(r *report.Report) *Terminal {
	t := &Terminal{out: newStream(os.Stdout), err: newStream(os.Stderr), stdout: newCheckedWriter(os.Stdout), report: r}
	t.out.Writer = t.stdout
	return t
}

// write keeps text apart from the live progress.
func (t *Terminal) write(to stream, text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.screenTaken {
		return
	}
	t.eraseProgress()
	_, _ = io.WriteString(to, text) // stdout keeps its error, and stderr has nowhere to report one
}

// Print writes a line of the result, unless the result is JSON.
func (t *Terminal) Print(format string, args ...any) {
	if !t.JSON {
		t.write(t.out, printable(fmt.Sprintf(format, args...))+"\n")
	}
}

// Help writes a page of fleet's own text.
func (t *Terminal) Help(text string) { t.write(t.out, text) }

// Note writes a line that is not part of the result.
func (t *Terminal) Note(format string, args ...any) {
	t.write(t.err, printable(fmt.Sprintf(format, args...))+"\n")
}

// Logf writes a line for -v.
func (t *Terminal) Logf(format string, args ...any) {
	if t.Verbose {
		t.write(t.err, t.err.paint(dim, printable(fmt.Sprintf(format, args...)))+"\n")
	}
}

// Warn reports something that went on in spite of a problem.
func (t *Terminal) Warn(message string) {
	t.report.Warn(message)
	t.printProblem(yellow, "warning", message, "")
}
