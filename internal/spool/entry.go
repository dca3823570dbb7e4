// Package spool keeps a batch's tasks on one host, where a worker runs them
// with no client there. docs/batch.md describes the folder.
package spool

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/job"
)

// An Entry is one assignment of a task: its stay on one host, for at most one run.
// Whatever allows an assignment also fixes its name, so all clients agree on it.
type Entry struct {
	Retries int // that the task has used up
	Order   int // its place in the batch
	Task    string
	Seq     int
	CodeID  string // of the frozen code
}

// String returns the entry's file name. These sort as they are to run.
func (e Entry) String() string {
	return fmt.Sprintf("%02d-%07d-%s-%d-%s", e.Retries, e.Order, e.Task, e.Seq, e.CodeID)
}

var (
	entryName = regexp.MustCompile(`^(\d\d)-(\d{7})-([0-9a-f]+)-(\d{1,9})-([0-9a-f]+)$`)
	hexID     = regexp.MustCompile(`^[0-9a-f]{12}$`)
)

func parseEntry(name string) (Entry, bool) {
	m := entryName.FindStringSubmatch(name)
	if m == nil {
		return Entry{}, false
	}
	return Entry{job.Number(m[1]), job.Number(m[2]), m[3], job.Number(m[4]), m[5]}, true
}

// A Location is a spool, and the name by which its host was reached.
type Location struct {
	Spool string `json:"spool"`
	Host  string `json:"host"`
}

// A Transfer allows one entry to be delivered to one spool. It is never taken back.
type Transfer struct {
	Entry Entry
	To    Location
}

func (t Transfer) String() string { return t.Entry.String() + " " + t.To.Spool + " " + t.To.Host }

// A State is how far an entry has come.
type State string

// The states of an entry.
const (
	Queued    State = "queued"
	Running   State = "running"
	Done      State = "done"
	Failed    State = "failed"
	Stopped   State = "stopped"
	Lost      State = "lost"      // it started, and its end was not seen
	Cancelled State = "cancelled" // it never started
)

// A Record is what a spool knows of an entry.
type Record struct {
	Entry Entry
	State State
	Sent  *Transfer // for the next assignment

	Job            string // "" unless it has started
	Started, Ended time.Time
	GPUs           []int
	GPUUUIDs       []string
	ExitCode       *int
	DiskWasFull    bool // when it failed
}

func (r *Record) read(line string) {
	words := append(strings.Fields(line), "", "", "", "", "")
	switch state := State(words[0]); state {
	case "sent":
		if next, ok := parseEntry(words[2]); ok && next.Task == r.Entry.Task && next.Seq > r.Entry.Seq {
			r.Sent = &Transfer{next, Location{words[1], words[3]}}
		}
	case Running:
		if !hexID.MatchString(words[1]) {
			return // it becomes part of a local path
		}
		r.State, r.Job, r.Started = state, words[1], job.UnixTime(words[2])
		if words[3] != "-" {
			r.GPUs, r.GPUUUIDs = job.SplitIndexes(words[3]), strings.Split(words[4], ",")
		}
	case Done, Failed, Stopped, Lost:
		r.State, r.Ended = state, job.UnixTime(words[2])
		r.DiskWasFull = words[3] == "full-disk"
		if code, err := strconv.Atoi(words[1]); err == nil {
			r.ExitCode = &code
		}
	case Queued, Cancelled:
		*r = Record{Entry: r.Entry, State: state, Sent: r.Sent} // it may have been put back before it ran
	}
}

// A PlanLocation says where a batch's plan is kept. The one of the highest Round counts.
type PlanLocation struct {
	Round    int      `json:"round"` // how often the batch was started afresh
	PlanHost Location `json:"anchor"`
}

// A Report is a spool's answer.
type Report struct {
	Records []*Record // those that may have changed
	Plan    []Transfer

	Working bool   // the worker is there
	Waiting string // why it last left tasks waiting
	Trouble string

	FullDisk  string // a folder that tasks need and that has no room; "" if there is none
	Computing bool   // some task's command has not ended
}

// WaitingForLock is the Waiting of a worker that cannot get the launch lock.
const WaitingForLock = "another client holds the launch lock"

// About is what a spool tells of itself once.
type About struct {
	ID           string // "" if there is no spool
	Host         string // LOGIN@HOSTNAME
	Results      string // the folder that its tasks' results lie in
	PlanLocation *PlanLocation
	CodeIDs      []string
	LogoutKills  bool
}

func (r *Report) read(line string, about *About) {
	if rest, isRecord := strings.CutPrefix(line, "./"); isRecord {
		name, text, _ := strings.Cut(rest, ":")
		entry, ok := parseEntry(name)
		if !ok {
			return
		}
		if len(r.Records) == 0 || r.Records[len(r.Records)-1].Entry != entry {
			r.Records = append(r.Records, &Record{Entry: entry})
		}
		r.Records[len(r.Records)-1].read(text)
		return
	}
	key, value, _ := strings.Cut(line, " ")
	switch words := append(strings.Fields(value), "", "", ""); key {
	case "plan":
		if entry, ok := parseEntry(words[0]); ok {
			r.Plan = append(r.Plan, Transfer{entry, Location{words[1], words[2]}})
		}
	case "working":
		r.Working = true
	case "waiting":
		r.Waiting = value
	case "full-disk":
		r.FullDisk = value
	case "computing":
		r.Computing = true
	case "trouble":
		r.Trouble = value
	case "spool":
		about.ID = value
	case "host":
		about.Host = value
	case "results":
		about.Results = value
	case "head":
		about.PlanLocation = &PlanLocation{job.Number(words[0]), Location{words[1], words[2]}}
	case "edition":
		about.CodeIDs = append(about.CodeIDs, value)
	case "logout-kills":
		about.LogoutKills = true
	}
}
