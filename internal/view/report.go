package view

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fleet/fleet/fleet"
	"github.com/fleet/fleet/internal/hint"
)

// schema is the version of the JSON. Fields are added within it, never renamed.
const schema = 1

type document struct {
	Schema   int        `json:"schema"`
	Error    *string    `json:"error"`
	Hint     *string    `json:"hint"`
	Warnings []string   `json:"warnings"`
	Version  string     `json:"version,omitempty"`
	DryRun   bool       `json:"dry_run,omitempty"`
	Hosts    []hostJSON `json:"hosts"`

	Tasks   *[]taskJSON `json:"tasks,omitempty"`
	Scripts []string    `json:"scripts,omitempty"`
	Upload  *uploadJSON `json:"upload,omitempty"`

	streamed bool // lines of events came before it
}

type hostJSON struct {
	Host   string       `json:"host"`
	Status fleet.Status `json:"status"`
	Error  *string      `json:"error"`
	Hint   *string      `json:"hint"`

	fields json.RawMessage // an object of the command's own
}

func (h hostJSON) MarshalJSON() ([]byte, error) {
	type common hostJSON
	head := encode(common(h))
	if len(h.fields) <= len("{}") {
		return head, nil
	}
	return slices.Concat(head[:len(head)-1], []byte(","), h.fields[1:]), nil
}

func encode[T any](value T) []byte {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err) // only this package's plain structs come here
	}
	return escapeHighControls(bytes.TrimSpace(buffer.Bytes()))
}

func errorJSON(err error) (message, next *string) {
	if err == nil {
		return nil, nil
	}
	return orNull(err.Error()), orNull(hint.Of(err))
}

// record keeps the hosts' results for the JSON and the exit code, and writes
// their warnings and errors. fields returns the struct that a host adds to the JSON.
func record[T, F any](t *Terminal, results []fleet.Result[T], fields func(T) F) {
	t.endProgress()
	var warnings, failures complaints
	t.document.Hosts = nil
	for _, result := range results {
		host := hostJSON{Host: result.Host, Status: result.Status, fields: encode(fields(result.Value))}
		host.Error, host.Hint = errorJSON(result.Err)
		for _, warning := range result.Warnings {
			warnings.add(result.Host, warning, "")
		}
		if result.Status == fleet.Failed || result.Status == fleet.Unreachable {
			host.Hint = orNull(nextStep(result.Err))
			failures.add(result.Host, result.Err.Error(), nextStep(result.Err))
		}
		t.document.Hosts = append(t.document.Hosts, host)
	}
	for _, c := range warnings.list {
		t.Warn(FoldHosts(c.hosts) + ": " + c.message)
	}
	for _, c := range failures.list {
		t.complain(red, "error", FoldHosts(c.hosts)+": "+c.message, c.next)
	}
}

// complaints gathers the hosts that have the same thing to say.
type complaints struct {
	list   []*complaint
	byText map[string]*complaint
}

type complaint struct {
	hosts         []string
	message, next string
}

func (c *complaints) add(host, message, next string) {
	same := c.byText[message+"\x00"+next]
	if same == nil {
		if same = (&complaint{message: message, next: next}); c.byText == nil {
			c.byText = map[string]*complaint{}
		}
		c.list, c.byText[message+"\x00"+next] = append(c.list, same), same
	}
	same.hosts = append(same.hosts, host)
}

// AnyHost reports whether a host of the result has that status.
func (t *Terminal) AnyHost(status fleet.Status) bool {
	return slices.ContainsFunc(t.document.Hosts, func(h hostJSON) bool { return h.Status == status })
}

// closing writes the line that sums up a result, with the hosts that gave none.
func (t *Terminal) closing(summary string) {
	parts := []string{summary}
	for _, status := range []fleet.Status{fleet.Failed, fleet.Unreachable} {
		n := 0
		for _, host := range t.document.Hosts {
			if host.Status == status {
				n++
			}
		}
		if n > 0 {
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
	t.document.streamed = true
	t.mu.Unlock()
	t.write(t.out, string(encode(value))+"\n")
}

// Version writes the program's version.
func (t *Terminal) Version(version, platform string) {
	t.document.Version = version
	t.Print("fleet %s %s", version, platform)
}

// ErrInterrupted is the end that the user asked for with Ctrl-C, which is how a tunnel or logs -f ends.
var ErrInterrupted = hint.None(errors.New("interrupted"))

// Finish writes the command's own error, if any, and the JSON document.
func (t *Terminal) Finish(err error) {
	t.endProgress()
	if errors.Is(err, ErrInterrupted) {
		t.Note("fleet: %v", err)
	} else if err != nil {
		t.complain(red, "error", err.Error(), nextStep(err))
	}
	if !t.JSON {
		return
	}
	d := t.finalDocument(err)
	text := encode(d)
	if indented := new(bytes.Buffer); t.out.terminal && !d.streamed && json.Indent(indented, text, "", "  ") == nil {
		text = indented.Bytes()
	}
	t.write(t.out, string(text)+"\n")
}

// finalDocument returns the JSON document of a command that has ended with err.
func (t *Terminal) finalDocument(err error) document {
	t.mu.Lock()
	d := t.document
	t.mu.Unlock()
	d.Schema, d.Warnings, d.Hosts = schema, orEmpty(d.Warnings), orEmpty(d.Hosts)
	if err != nil {
		d.Error, d.Hint = orNull(err.Error()), orNull(nextStep(err))
	}
	return d
}

// escapeHighControls escapes U+0080 to U+009F, which JSON allows as they are and some terminals obey.
func escapeHighControls(text []byte) []byte {
	if bytes.IndexByte(text, 0xc2) < 0 { // how each of them begins
		return text
	}
	for r := rune(0x80); r <= 0x9f; r++ {
		text = bytes.ReplaceAll(text, []byte(string(r)), fmt.Appendf(nil, `\u%04x`, r))
	}
	return text
}
