package batch

import (
	"slices"

	"github.com/fleet/fleet/internal/spool"
)

// An assignment is a transfer, and what became of it.
type assignment struct {
	spool.Transfer
	record *spool.Record // nil until it is seen to have arrived
}

// is reports whether the assignment has arrived, is in one of these states, and has not been handed on.
func (h *assignment) is(states ...spool.State) bool {
	return h != nil && h.record != nil && h.record.Sent == nil && slices.Contains(states, h.record.State)
}

// A ledger is what the spools have told: for each task, its assignments in order.
// Only the last assignment can still run, since each transfer ends the assignment before it.
type ledger map[string][]*assignment

func (l ledger) note(t spool.Transfer) *assignment {
	assignments := l[t.Entry.Task]
	i, found := slices.BinarySearchFunc(assignments, t.Entry.Seq, func(h *assignment, n int) int { return h.Entry.Seq - n })
	if !found {
		assignments = slices.Insert(assignments, i, &assignment{Transfer: t})
		l[t.Entry.Task] = assignments
	}
	return assignments[i]
}

// absorb reports whether there was news.
func (l ledger) absorb(from spool.Location, report spool.Report) (news bool) {
	for _, transfer := range report.Plan {
		l.note(transfer)
	}
	for _, record := range report.Records {
		if record.State == "" {
			continue // its delivery was cut short
		}
		h := l.note(spool.Transfer{Entry: record.Entry, To: from})
		news = news || h.record == nil || h.record.State != record.State || (h.record.Sent == nil) != (record.Sent == nil)
		h.Transfer, h.record = spool.Transfer{Entry: record.Entry, To: from}, record
		if record.Sent != nil {
			l.note(*record.Sent)
		}
	}
	return news
}

func (l ledger) last(task string) *assignment {
	if assignments := l[task]; len(assignments) > 0 {
		return assignments[len(assignments)-1]
	}
	return nil
}

func (l ledger) attempts(task string) (n int) {
	for _, h := range l[task] {
		if h.record != nil && h.record.Job != "" {
			n++
		}
	}
	return n
}

func (l ledger) assignments() (n int) {
	for _, assignments := range l {
		n += len(assignments)
	}
	return n
}
