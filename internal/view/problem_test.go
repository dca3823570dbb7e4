package view

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"
	"testing"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/report"
	"github.com/fleet/fleet/remote"
)

func TestMessagesBreakBetweenWordsButNotInCommands(t *testing.T) {
	for text, want := range map[string]string{
		"one two three four five six seven":   " one two three four\n  five six seven",
		"it's there, so 'fleet ps -v' has it": " it's there, so\n  'fleet ps -v' has\n  it",
		"try: ssh -l bob -J gate gpu1 true":   " try:\n  ssh -l bob -J gate gpu1 true",
		"/a/path/that/is/too/long is  gone":   " /a/path/that/is/too/long\n  is  gone",
	} {
		if got := flow(text, 0, 20, "  "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestEveryErrorHasANextStep(t *testing.T) {
	for want, err := range map[string]error{
		"fleet: hint: its own":               fmt.Errorf("gpu1: %w", hint.With(fs.ErrNotExist, "its own")),
		"fleet: hint: -v shows":              errors.New("unforeseen"),
		"fleet: hint: make room":             &fs.PathError{Op: "write", Path: "x", Err: syscall.ENOSPC},
		"fleet: hint: run the command again": &remote.UnreachableError{Err: errors.New("lost")},
		"":                                   hint.None(errors.New("you said no")),
	} {
		var stdout, stderr strings.Builder
		term := &Terminal{report: new(report.Report), JSON: true, out: stream{Writer: &stdout}, err: stream{Writer: &stderr}}
		record(term, []hosts.Result[int]{{Host: "gpu1", Status: hosts.Failed, Err: err}}, func(int) struct{} { return struct{}{} })
		term.Finish(err)
		text, inJSON := stderr.String(), `"hint":"`+strings.TrimPrefix(want, "fleet: hint: ")
		if want == "" && strings.Contains(text+stdout.String(), "hint:") ||
			want != "" && (strings.Count(text, want) != 2 || strings.Count(stdout.String(), inJSON) != 2) {
			t.Errorf("%v: want %q for the host and the command, got\n%s%s", err, want, text, &stdout)
		}
	}
}

func TestExecsJSONHasANextStepToo(t *testing.T) {
	var stdout, stderr strings.Builder
	term := &Terminal{report: new(report.Report), JSON: true, out: stream{Writer: &stdout}, err: stream{Writer: &stderr}}
	term.ExecView(nil).Finish(errors.New("unforeseen"))
	if !strings.Contains(stdout.String(), `"hint":"-v shows`) {
		t.Errorf("got %s", &stdout)
	}
}

func TestANameTooLongForItsColumnStaysWhole(t *testing.T) {
	tab := table{header: []string{"HOST", "JOB"}}
	tab.add(cell{text: strings.Repeat("h", 60)}, cell{text: "alice_browse_notebook_0"})
	want := strings.Repeat("h", 60) + "\n" + fmt.Sprintf("%80s\n", "alice_browse_notebook_0")
	if got := tab.render(stream{terminal: true, fd: -1}); !strings.HasSuffix(got, want) {
		t.Errorf("got\n%s", got)
	}
}

func TestCtrlCIsNoErrorAndNoHostIsNoPromise(t *testing.T) {
	var stderr strings.Builder
	term := &Terminal{report: new(report.Report), err: stream{Writer: &stderr}}
	term.BatchStarted("sweep", 6, 0)
	term.Finish(hosts.ErrInterrupted)
	if stderr.String() != "fleet: interrupted\n" {
		t.Errorf("got %q", &stderr)
	}
}
