package batch

import (
	"slices"

	"github.com/fleet/fleet/internal/spool"
)

// An assignment is a task's stay on one host: the transfer that allows it, and what became of it.
type assignment struct {
	spool.Transfer
	record *spool.Record // nil until it is seen to have arrived
}

// is reports whether the assignment has arrived, is in one of these states, and has not been handed on.
func (a *assignment) is(states ...spool.State) bool {
	return a != nil && a.record != nil && slices.ContainsFunc(states, a.record.Is)
}

// hasRun reports whether its job has ended, and the task has not been handed on.
func (a *assignment) hasRun() bool { return a.is(spool.Done, spool.Failed, spool.Lost, spool.Stopped) }

// failed is false for a failure that says nothing of the host.
func (a *assignment) failed() bool {
	return a.record != nil && a.record.State == spool.Failed && !a.record.IsExcused() && !a.record.Outgrown && !a.record.Strayed
}

// next returns the transfer for the assignment after a.
func (a *assignment) next(to *batchHost, codeID string, retries int) spool.Transfer {
	entry := a.Entry
	entry.Seq++
	entry.CodeID, entry.Retries = codeID, retries
	return spool.Transfer{Entry: entry, To: to.location()}
}

// A ledger is what the spools have told: for each task, its assignments in order.
// Only the last one can still run, since each transfer ends the assignment before it.
type ledger map[string][]*assignment

// note returns the assignment of a transfer. The first transfer for a task and Seq counts.
func (l ledger) note(t spool.Transfer) *assignment {
	all := l[t.Entry.Task]
	i, found := slices.BinarySearchFunc(all, t.Entry.Seq, func(a *assignment, seq int) int { return a.Entry.Seq - seq })
	if !found {
		all = slices.Insert(all, i, &assignment{Transfer: t})
		l[t.Entry.Task] = all
	}
	return all[i]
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
		arrived := spool.Transfer{Entry: record.Entry, To: from}
		a := l.note(arrived)
		news = news || a.record == nil || a.record.State != record.State || (a.record.Sent == nil) != (record.Sent == nil)
		a.Transfer, a.record = arrived, record
		if record.Sent != nil {
			l.note(*record.Sent)
		}
	}
	return news
}

func (l ledger) last(task string) *assignment {
	if all := l[task]; len(all) > 0 {
		return all[len(all)-1]
	}
	return nil
}

func (l ledger) attempts(task string) (n int) {
	for _, a := range l[task] {
		if a.record != nil && a.record.Job != "" {
			n++
		}
	}
	return n
}

// excused returns how many of a task's attempts have cost it no retry.
func (l ledger) excused(task string) (n int) {
	for _, a := range l[task] {
		if a.record != nil && a.record.IsExcused() {
			n++
		}
	}
	return n
}

func (l ledger) runsAlone(task string) bool {
	return slices.ContainsFunc(l[task], func(a *assignment) bool { return a.record != nil && a.record.Crowded })
}

// hasCheckpoint reports whether a task has a checkpoint on the host that it was last assigned to.
func (l ledger) hasCheckpoint(task string) bool {
	for _, a := range slices.Backward(l[task]) {
		switch {
		case a.To.Spool != l.last(task).To.Spool:
			return false
		case a.record != nil && a.record.Job != "":
			return a.record.HasCheckpoint || a.record.State == spool.Running // then its end has yet to be heard of
		}
	}
	return false
}

func (l ledger) assignments() (n int) {
	for _, all := range l {
		n += len(all)
	}
	return n
}
