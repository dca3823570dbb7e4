package spool

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/job"
)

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

// A Record is what a spool knows of an entry. On disk it is lines that are only ever added.
type Record struct {
	Entry Entry
	State State     // "" if the entry has not arrived whole
	Sent  *Transfer // for the next assignment

	Job            string // "" unless it has started
	Started, Ended time.Time
	GPUs           []int
	GPUUUIDs       []string
	ExitCode       *int
	DiskWasFull    bool // when it failed
	// Outdated says that it was cancelled only because it held no Spec, as in version 1. A client queues it again.
	Outdated bool
}

// Is reports whether the entry is in that state, and has not been handed on.
func (r *Record) Is(state State) bool { return r.State == state && r.Sent == nil }

const (
	sentWord     = "sent"
	fullDiskWord = "full-disk"
	outdatedWord = "outdated"
	none         = "-"
)

// The lines of a record that carry no facts.
const (
	QueuedLine    = string(Queued) + "\n"
	CancelledLine = string(Cancelled) + "\n"
	OutdatedLine  = string(Cancelled) + " " + outdatedWord + "\n"
)

// RunningLine says that a job is about to start on these cards.
func RunningLine(id string, started time.Time, cards job.Assignment) string {
	indexes := make([]string, len(cards.GPUs))
	for i, index := range cards.GPUs {
		indexes[i] = strconv.Itoa(index)
	}
	list := func(words []string) string { return cmp.Or(strings.Join(words, ","), none) }
	return fmt.Sprintf("%s %s %d %s %s\n", Running, id, started.Unix(), list(indexes), list(cards.GPUUUIDs))
}

// EndLine says how a job ended.
func EndLine(exit job.Exit, diskWasFull bool) string {
	state, code := StateOf(exit), strconv.Itoa(exit.Code)
	if exit.Lost {
		code = none
	}
	line := fmt.Sprintf("%s %s %d", state, code, exit.Time.Unix())
	if diskWasFull {
		line += " " + fullDiskWord
	}
	return line + "\n"
}

// StateOf returns the state of an entry whose job ended so.
func StateOf(exit job.Exit) State {
	switch {
	case exit.Stopped:
		return Stopped
	case exit.Lost:
		return Lost
	case exit.Code == 0:
		return Done
	}
	return Failed
}

// SentLine hands the entry's task on.
func SentLine(next Transfer) string {
	return fmt.Sprintf("%s %s %s %s\n", sentWord, next.To.Spool, next.Entry, next.To.Host)
}

// ParseRecord reads the lines of an entry's record, and passes over those that make no sense.
func ParseRecord(entry Entry, text string) *Record {
	r := &Record{Entry: entry}
	for line := range strings.Lines(text) {
		r.read(strings.Fields(line))
	}
	return r
}

var jobID = regexp.MustCompile(`^[0-9a-f]{12}$`)

func (r *Record) read(words []string) {
	word := func(i int) string {
		if i < len(words) {
			return words[i]
		}
		return ""
	}
	state := State(word(0))
	switch state {
	case sentWord:
		next, ok := ParseEntry(word(2))
		if ok && next.Task == r.Entry.Task && next.Seq > r.Entry.Seq {
			r.Sent = &Transfer{Entry: next, To: Location{Spool: word(1), Host: word(3)}}
		}
	case Running:
		if !jobID.MatchString(word(1)) {
			return // it becomes part of a local path
		}
		r.State, r.Job, r.Started = state, word(1), job.UnixTime(word(2))
		if word(3) != none {
			r.GPUs, r.GPUUUIDs = job.SplitIndexes(word(3)), strings.Split(word(4), ",")
		}
	case Done, Failed, Stopped, Lost:
		r.State, r.Ended, r.DiskWasFull = state, job.UnixTime(word(2)), word(3) == fullDiskWord
		if code, err := strconv.Atoi(word(1)); err == nil {
			r.ExitCode = &code
		}
	case Queued, Cancelled:
		// It may have been put back before it ran.
		*r = Record{Entry: r.Entry, State: state, Sent: r.Sent, Outdated: word(1) == outdatedWord}
	}
}

// ParsePackedLine reads "./ENTRY:LINE", which is how grep prints a line of a record, and how clean keeps it.
func ParsePackedLine(packed string) (entry Entry, line string, ok bool) {
	name, line, _ := strings.Cut(strings.TrimPrefix(packed, "./"), ":")
	entry, ok = ParseEntry(name)
	return entry, line, ok
}

// Shorten returns a record's text without the starts that were put back, of which a long fault of the host leaves many.
func Shorten(text string) string {
	if last := strings.LastIndex(text, "\n"+QueuedLine); last >= 0 {
		return text[last+1:]
	}
	return text
}
