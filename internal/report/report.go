// Package report is what a command tells a program: its JSON document and its exit code.
// It draws nothing, so a terminal and a web page can share it.
package report

import (
	"encoding/json"
	"slices"
	"sync"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/lists"
	"github.com/fleet/fleet/remote"
)

// Schema is the version of the JSON. Fields are added within it, never renamed.
const Schema = 1

// A Document is the JSON of one command.
type Document struct {
	Schema   int      `json:"schema"`
	Error    *string  `json:"error"`
	Hint     *string  `json:"hint"`
	Warnings []string `json:"warnings"`
	Version  string   `json:"version,omitempty"`
	DryRun   bool     `json:"dry_run,omitempty"`
	Hosts    []Host   `json:"hosts"`

	Tasks   *[]Task  `json:"tasks,omitempty"`
	Usage   *[]Usage `json:"usage,omitempty"`
	Job     *Shown   `json:"job,omitempty"`
	Scripts []string `json:"scripts,omitempty"`
	Upload  *Upload  `json:"upload,omitempty"`
	Script  string   `json:"script,omitempty"` // of 'fleet completion'

	SSHConfig *SSHConfig `json:"ssh_config,omitempty"`
}

// A Report is a Document that a command fills in while it runs. Only Warn is safe for concurrent use.
type Report struct {
	Document
	mu sync.Mutex
}

// Warn adds a warning.
func (r *Report) Warn(message string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Warnings = append(r.Warnings, message)
}

// Final returns the document of a command that has ended with err.
func (r *Report) Final(err error) Document {
	r.mu.Lock()
	defer r.mu.Unlock()
	d := r.Document
	d.Schema = Schema
	d.Warnings = orEmpty(d.Warnings)
	d.Hosts = orEmpty(d.Hosts)
	if err != nil {
		d.Error = orNull(err.Error())
		d.Hint = orNull(NextStep(err))
	}
	return d
}

// Count returns how many hosts have that status.
func (r *Report) Count(status hosts.Status) int {
	return len(lists.Filter(r.Hosts, func(h Host) bool { return h.Status == status }))
}

// A Host is one host's entry: what every command says of it, and then the command's own fields.
type Host struct {
	Host   string       `json:"host"`
	Status hosts.Status `json:"status"`
	Error  *string      `json:"error"`
	Hint   *string      `json:"hint"`

	fields json.RawMessage // an object
}

// MarshalJSON puts the command's fields beside the common ones.
func (h Host) MarshalJSON() ([]byte, error) {
	type common Host
	head := Encode(common(h))
	if len(h.fields) <= len("{}") {
		return head, nil
	}
	return slices.Concat(head[:len(head)-1], []byte(","), h.fields[1:]), nil
}

// Hosts returns an entry for each result. fields, such as NewJobs, returns the struct that the command adds.
func Hosts[T, F any](results []hosts.Result[T], fields func(T) F) []Host {
	var entries []Host
	for _, result := range results {
		entry := Host{Host: result.Host, Status: result.Status, fields: Encode(fields(result.Value))}
		entry.Error, entry.Hint = errorAndHint(result.Err)
		if result.Status == hosts.Failed || result.Status == hosts.Unreachable {
			entry.Hint = orNull(NextStep(result.Err))
		}
		entries = append(entries, entry)
	}
	return entries
}

func errorAndHint(err error) (message, next *string) {
	if err == nil {
		return nil, nil
	}
	return orNull(err.Error()), orNull(hint.Of(err))
}

// NextStep returns what to do about err, also where nobody foresaw it.
func NextStep(err error) string {
	if remote.IsUnreachable(err) {
		return hint.Next(err, "run the command again; if that fails too, 'fleet doctor' finds the layer at fault")
	}
	return hint.Next(err, "-v shows each step, and 'fleet doctor' checks what fleet needs of each host")
}
