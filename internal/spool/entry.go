// Package spool is the format of a batch's queue on one host, and of what a client and the helper say about it.
// The client's side is in spool/client, and the host's in helper/queue. docs/formats.md describes the folder.
package spool

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/fleet/fleet/internal/job"
)

// Version is that of the spools that this fleet makes. It also reads those of version 1, and upgrades them.
const Version = 2

// An Entry is one assignment of a task: its stay on one host, for at most one run.
// Whatever allows an assignment also fixes its name, so all clients agree on it.
type Entry struct {
	Retries int // that the task has used up
	Order   int // its place in the batch
	Task    string
	Seq     int // counts the task's assignments
	CodeID  string
}

// String returns the entry's file name. These sort as they are to run.
func (e Entry) String() string {
	return fmt.Sprintf("%02d-%07d-%s-%d-%s", e.Retries, e.Order, e.Task, e.Seq, e.CodeID)
}

var entryName = regexp.MustCompile(`^(\d\d)-(\d{7})-([0-9a-f]+)-(\d{1,9})-([0-9a-f]+)$`)

// ParseEntry reads what String wrote.
func ParseEntry(name string) (Entry, bool) {
	m := entryName.FindStringSubmatch(name)
	if m == nil {
		return Entry{}, false
	}
	return Entry{Retries: job.Number(m[1]), Order: job.Number(m[2]), Task: m[3], Seq: job.Number(m[4]), CodeID: m[5]}, true
}

// MarshalText implements encoding.TextMarshaler.
func (e Entry) MarshalText() ([]byte, error) { return []byte(e.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (e *Entry) UnmarshalText(text []byte) error {
	entry, ok := ParseEntry(string(text))
	if !ok {
		return fmt.Errorf("%q is no entry of a spool", text)
	}
	*e = entry
	return nil
}

// A Location is a spool, and the name by which its host was reached.
type Location struct {
	Spool string `json:"spool"`
	Host  string `json:"host"`
}

// A Transfer allows one entry to be delivered to one spool. It is never taken back.
type Transfer struct {
	Entry Entry    `json:"entry"`
	To    Location `json:"to"`
}

// String returns the transfer as a line of the plan.
func (t Transfer) String() string { return t.Entry.String() + " " + t.To.Spool + " " + t.To.Host }

// ParseTransfer reads a line of the plan. One that was cut short is none.
func ParseTransfer(line string) (Transfer, bool) {
	words := strings.Fields(line)
	if len(words) < 3 {
		return Transfer{}, false
	}
	entry, ok := ParseEntry(words[0])
	return Transfer{Entry: entry, To: Location{Spool: words[1], Host: words[2]}}, ok
}

// A PlanLocation says where a batch's plan is kept. The one of the highest Round counts.
type PlanLocation struct {
	Round    int      `json:"round"` // how often the batch was started afresh
	PlanHost Location `json:"anchor"`
}

// String returns the text of a spool's file "head".
func (p PlanLocation) String() string {
	return fmt.Sprintf("%d %s %s", p.Round, p.PlanHost.Spool, p.PlanHost.Host)
}

// ParsePlanLocation reads what String wrote, or returns nil.
func ParsePlanLocation(text string) *PlanLocation {
	var p PlanLocation
	if _, err := fmt.Sscan(text, &p.Round, &p.PlanHost.Spool, &p.PlanHost.Host); err != nil {
		return nil
	}
	return &p
}
