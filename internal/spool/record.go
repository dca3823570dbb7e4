package spool

import (
	"cmp"
	"fmt"
	"slices"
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

var jobStates = map[State]job.State{
	Queued: job.Pending, Running: job.Running, Done: job.Done,
	Failed: job.Failed, Lost: job.Failed, Stopped: job.Stopped, Cancelled: job.Stopped,
}

// OfJob returns the state as that of a job.
func (s State) OfJob() job.State { return jobStates[s] }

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
	Remarks
	// Outdated says that it was cancelled only because it held no Spec, as in version 1. A client queues it again.
	Outdated bool
}

// Remarks are what the end of a job tells besides its state.
type Remarks struct {
	DiskWasFull bool // when it failed
	Outgrown    bool // it was stopped, since it took more than its share of a card
	Strayed     bool // it was stopped, since it computed on a card that it was not given
	// Yielded and Crowded say that its host has queued the task again, at no cost in retries:
	// after it made room for others, or after it ran out of memory on a card that it shared.
	Yielded, Crowded bool
	// HasCheckpoint says that the task's checkpoint folder on that host had something in it.
	HasCheckpoint bool
}

type remark struct {
	word  string
	isSet *bool
}

func (r *Remarks) all() []remark {
	return []remark{
		{"full-disk", &r.DiskWasFull}, {"outgrown", &r.Outgrown}, {"yielded", &r.Yielded}, {"crowded", &r.Crowded},
		{"checkpoint", &r.HasCheckpoint}, {"strayed", &r.Strayed},
	}
}

// IsExcused reports whether the attempt's end counts neither against the task nor against its host.
func (r Remarks) IsExcused() bool { return r.Yielded || r.Crowded }

// Inform tells a task what its next attempt needs to know of this one.
func (r *Record) Inform(task *job.Task) {
	if r.Job == "" {
		return
	}
	task.RunsAlone = task.RunsAlone || r.Crowded
	task.Continues = ""
	if r.IsExcused() && r.HasCheckpoint {
		task.Continues = r.Job
	}
}

// Is reports whether the entry is in that state, and has not been handed on.
func (r *Record) Is(state State) bool { return r.State == state && r.Sent == nil }

const (
	sentWord     = "sent"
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
	indexes := cmp.Or(job.JoinIndexes(cards.GPUs), none)
	uuids := cmp.Or(strings.Join(cards.GPUUUIDs, ","), none)
	return fmt.Sprintf("%s %s %d %s %s\n", Running, id, started.Unix(), indexes, uuids)
}

// EndLine says how a job ended.
func EndLine(exit job.Exit, remarks Remarks) string {
	state, code := StateOf(exit), strconv.Itoa(exit.Code)
	if exit.Lost {
		code = none
	}
	line := fmt.Sprintf("%s %s %d", state, code, exit.Time.Unix())
	for _, remark := range remarks.all() {
		if *remark.isSet {
			line += " " + remark.word
		}
	}
	return line + "\n"
}

// StateOf returns the state of an entry whose job ended so.
func StateOf(exit job.Exit) State {
	switch {
	case exit.Stopped, exit.RunsAgain():
		return Stopped
	case exit.Lost:
		return Lost
	case exit.Code == 0 && !exit.TookTooMuch():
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
		if !job.IsGeneratedID(word(1)) {
			return // it becomes part of a local path
		}
		r.State, r.Job, r.Started = state, word(1), job.UnixTime(word(2))
		if word(3) != none {
			r.GPUs, r.GPUUUIDs = job.SplitIndexes(word(3)), strings.Split(word(4), ",")
		}
	case Done, Failed, Stopped, Lost:
		r.State, r.Ended = state, job.UnixTime(word(2))
		for _, remark := range r.all() {
			*remark.isSet = slices.Contains(words, remark.word)
		}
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
