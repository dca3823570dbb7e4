package view

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/report"
)

// record puts the hosts' results in the report, and writes their warnings and errors.
// fields returns the struct that a host adds to the JSON.
func record[T, F any](t *Terminal, results []hosts.Result[T], fields func(T) F) {
	t.endProgress()
	t.report.Hosts = report.Hosts(results, fields)
	var warnings, failures messageGroups
	for _, result := range results {
		for _, warning := range result.Warnings {
			warnings.add(result.Host, warning, "")
		}
		if result.Status == hosts.Failed || result.Status == hosts.Unreachable {
			failures.add(result.Host, result.Err.Error(), report.NextStep(result.Err))
		}
	}
	for _, c := range warnings.list {
		t.Warn(FoldHosts(c.hosts) + ": " + c.message)
	}
	for _, c := range failures.list {
		t.printProblem(red, "error", FoldHosts(c.hosts)+": "+c.message, c.next)
	}
}

// messageGroups gathers the hosts that have the same thing to say.
type messageGroups struct {
	list   []*messageGroup
	byText map[string]*messageGroup
}

type messageGroup struct {
	hosts         []string
	message, next string
}

func (g *messageGroups) add(host, message, next string) {
	key := message + "\x00" + next
	if g.byText == nil {
		g.byText = map[string]*messageGroup{}
	}
	group := g.byText[key]
	if group == nil {
		group = &messageGroup{message: message, next: next}
		g.byText[key] = group
		g.list = append(g.list, group)
	}
	group.hosts = append(group.hosts, host)
}

// printSummary writes the line that sums up a result, with the hosts that gave none.
func (t *Terminal) printSummary(summary string) {
	parts := []string{summary}
	for _, status := range []hosts.Status{hosts.Failed, hosts.Unreachable} {
		if n := t.report.Count(status); n > 0 {
			parts = append(parts, Count(n, "host")+" "+string(status))
		}
	}
	if !t.JSON {
		t.write(t.out, t.out.paint(bold, printable(strings.Join(parts, "; ")))+"\n")
	}
}

// event writes one line of a command that streams JSON.
func event[T any](t *Terminal, value T) {
	t.mu.Lock()
	t.streamed = true
	t.mu.Unlock()
	t.write(t.out, string(report.Encode(value))+"\n")
}

// Version writes the program's version.
func (t *Terminal) Version(version, platform string) {
	t.report.Version = version
	t.Print("fleet %s %s", version, platform)
}

// Finish writes the command's own error, if any, and the JSON document.
func (t *Terminal) Finish(err error) {
	t.showError(err)
	if !t.JSON {
		return
	}
	text := report.Encode(t.report.Final(err))
	var indented bytes.Buffer
	if t.out.terminal && !t.streamed && json.Indent(&indented, text, "", "  ") == nil {
		text = indented.Bytes()
	}
	t.write(t.out, string(text)+"\n")
}

func (t *Terminal) showError(err error) {
	t.endProgress()
	if errors.Is(err, hosts.ErrInterrupted) {
		t.Note("fleet: %v", err)
	} else if err != nil {
		t.printProblem(red, "error", err.Error(), report.NextStep(err))
	}
}
