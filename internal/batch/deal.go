package batch

import (
	"fmt"
	"slices"

	"github.com/fleet/fleet/internal/disk"
	"github.com/fleet/fleet/internal/spool"
)

// All that is here needs the batch's lock.

// count makes every host's tally anew.
func (b *batch) count() {
	bySpool := map[string]*tally{}
	for _, s := range b.batchHosts {
		s.tally = tally{cards: map[string]bool{}}
		bySpool[s.spoolID] = &s.tally
	}
	for _, t := range b.tasks {
		assignments := b.ledger[t.id]
		for i, h := range assignments {
			tally, isLast := bySpool[h.To.Spool], i == len(assignments)-1
			switch {
			case tally == nil:
			case isLast && (h.record == nil || h.is(spool.Queued)):
				tally.waiting++
			case h.is(spool.Running):
				tally.running++
				for _, uuid := range h.record.GPUUUIDs {
					tally.cards[uuid] = true
				}
			case h.record != nil && h.record.State == spool.Done:
				tally.done++
			case h.failed() && !h.record.DiskWasFull && !slices.ContainsFunc(assignments[:i], func(earlier *assignment) bool { return earlier.failed() && earlier.To.Spool == h.To.Spool }):
				tally.failed++
			}
		}
	}
}

func (h *assignment) failed() bool { return h.record != nil && h.record.State == spool.Failed }

// isSuspect reports whether the host fails every task, while another gets them done.
func (s *batchHost) isSuspect() bool {
	const enoughToTell = 2
	return s.tally.done == 0 && s.tally.failed >= enoughToTell &&
		slices.ContainsFunc(s.batch.batchHosts, func(other *batchHost) bool { return other.tally.done > 0 && other.isAble() })
}

func (s *batchHost) isAble() bool { return s.session != nil && s.unfit == nil && s.settings.Most > 0 }

// takes reports whether t may go here.
func (s *batchHost) takes(t *task, codeID string) bool {
	return s.isAble() && (s.has(codeID) || s.batch.DryRun) && (s.folders == nil || s.folders[t.dir])
}

// A dealer shares tasks out so that all hosts would finish together.
type dealer struct {
	batchHosts []*batchHost
	weight     []float64
}

func (b *batch) newDealer() *dealer {
	d := new(dealer)
	for _, s := range b.batchHosts {
		// A host with nothing free gets a task only if no other can, and more when it has come free.
		weight := max(float64(s.width()), float64(s.settings.Most)*1e-9)
		if s.isSuspect() {
			weight *= 1e-18
		}
		d.batchHosts, d.weight = append(d.batchHosts, s), append(d.weight, weight)
	}
	return d
}

// pick returns the host for t, or nil.
func (d *dealer) pick(t *task, codeID string) *batchHost {
	var (
		best  *batchHost
		least float64
	)
	for i, s := range d.batchHosts {
		if load := float64(s.tally.waiting+s.tally.running+1) / d.weight[i]; (best == nil || load < least) && s.takes(t, codeID) {
			best, least = s, load
		}
	}
	if best != nil {
		best.tally.waiting++
	}
	return best
}

// next returns the transfer for the assignment after h.
func (h *assignment) next(to *batchHost, codeID string, retries int) spool.Transfer {
	entry := h.Entry
	entry.Seq, entry.CodeID, entry.Retries = entry.Seq+1, codeID, retries
	return spool.Transfer{Entry: entry, To: to.location()}
}

// rerun returns the code ID in which the ended assignment h is to run again, or "".
func (b *batch) rerun(t *task, h *assignment, at *batchHost) string {
	able := func(codeID string, want func(*batchHost) bool) bool {
		return slices.ContainsFunc(b.batchHosts, func(s *batchHost) bool { return s.takes(t, codeID) && want(s) })
	}
	anywhere := func(*batchHost) bool { return true }
	switch {
	case t.again == h && h.is(spool.Cancelled) && able(h.Entry.CodeID, anywhere):
		return h.Entry.CodeID
	case t.again == h && able(b.code.codeID, anywhere):
		return b.code.codeID
	case b.failedForDisk(t, h) && able(h.Entry.CodeID, anywhere):
		return h.Entry.CodeID
	case h.is(spool.Failed) && b.file.Retries > 0 && at.isSuspect() &&
		able(h.Entry.CodeID, func(s *batchHost) bool { return s.tally.done > 0 }):
		return h.Entry.CodeID
	}
	return ""
}

// orders returns what the host is to do next.
func (s *batchHost) orders(install func(*spool.Orders)) (*spool.Orders, error) {
	b, orders := s.batch, new(spool.Orders)
	// A full disk takes no new file, but a task's record has room for the line that hands it on.
	hasRoom := s.full == nil
	canDeliver := hasRoom && s.preparation == nil && !s.lacksCode() && !disk.IsFull(s.unfit)
	if hasRoom && s.installed == nil {
		install(orders)
		orders.SetPlanLocation(b.planLocation)
		s.withdraw(orders)
	}
	if settings := s.settings; hasRoom && (s.installed == nil || *s.installed != settings) {
		orders.Configure(settings)
		s.installed = &settings
	}
	var (
		waiting []*task
		dealer  = b.newDealer()
	)
	for _, t := range b.tasks {
		switch h := b.ledger.last(t.id); {
		case h == nil || h.To.Spool != s.spoolID || orders.Full():
		case h.record == nil && !canDeliver:
		case h.record == nil:
			text, err := s.payload(t, h.Entry.CodeID)
			if err != nil {
				return nil, err
			}
			orders.Deliver(h.Entry, text)
		case h.is(spool.Queued):
			waiting = append(waiting, t)
		default:
			if codeID := b.rerun(t, h, s); codeID != "" {
				orders.Send(h.record, h.next(dealer.pick(t, codeID), codeID, 0))
			}
		}
	}
	if !s.isAble() || s.isSuspect() {
		s.drain(orders, waiting, dealer)
	} else if s.report.Waiting != "" && orders.Empty() {
		s.share(orders, waiting)
	}
	return orders, nil
}

// withdraw cancels the waiting tasks that the file no longer has: once, since a
// later client may have a later file.
func (s *batchHost) withdraw(orders *spool.Orders) {
	var stale []spool.Entry
	for id := range s.batch.ledger {
		if h := s.batch.ledger.last(id); !s.batch.ids[id] && h.To.Spool == s.spoolID && h.is(spool.Queued) {
			stale = append(stale, h.Entry)
		}
	}
	if len(stale) > 0 && !s.withdrew && !s.batch.partial {
		s.batch.Observer.Warn(fmt.Sprintf("%s: waiting tasks that the file does not have (%d) are cancelled", s.target.Name, len(stale)))
		orders.Cancel(stale)
	}
	s.withdrew = true
}

// drain moves all that waits to other hosts.
func (s *batchHost) drain(orders *spool.Orders, waiting []*task, dealer *dealer) {
	for _, t := range waiting {
		h := s.batch.ledger.last(t.id)
		if to := dealer.pick(t, h.Entry.CodeID); to != nil && to != s && !to.isSuspect() && !orders.Full() {
			retries := h.Entry.Retries
			if s.isSuspect() {
				retries = 0
			}
			orders.Send(h.record, h.next(to, h.Entry.CodeID, retries))
		}
	}
}

// isIdle reports whether a task that came here would start at once.
func (s *batchHost) isIdle() bool {
	return s.isAble() && s.preparation == nil && s.tally.waiting == 0 && s.width() > s.tally.running && !s.isSuspect()
}

// share moves the tasks that would start last to idle hosts, in proportion to their width.
func (s *batchHost) share(orders *spool.Orders, waiting []*task) {
	idle := slices.DeleteFunc(slices.Clone(s.batch.batchHosts), func(other *batchHost) bool { return other == s || !other.isIdle() })
	total, count := s.tally.running, len(waiting)
	for _, to := range idle {
		total += to.width()
	}
	for _, to := range idle {
		due := max(count*to.width()/total, to.width()-to.tally.running)
		if to.tally.done == 0 && to.tally.failed > 0 {
			due = 1 // a host that fails at once would else swallow the batch
		}
		for i := len(waiting) - 1; i >= 0 && due > 0 && !orders.Full(); i-- {
			if waiting[i] == nil {
				continue
			}
			if h := s.batch.ledger.last(waiting[i].id); to.takes(waiting[i], h.Entry.CodeID) {
				orders.Send(h.record, h.next(to, h.Entry.CodeID, h.Entry.Retries))
				waiting[i], due = nil, due-1
				to.tally.waiting++
			}
		}
	}
}
