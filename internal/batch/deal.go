package batch

import (
	"fmt"
	"slices"

	"github.com/fleet/fleet/internal/disk"
	"github.com/fleet/fleet/internal/spool"
)

// All that is here needs the batch's lock.

// count makes every site's tally anew.
func (b *batch) count() {
	bySpool := map[string]*tally{}
	for _, s := range b.sites {
		s.tally = tally{cards: map[string]bool{}}
		bySpool[s.spoolID] = &s.tally
	}
	for _, t := range b.tasks {
		hops := b.ledger[t.id]
		for i, h := range hops {
			tally, isLast := bySpool[h.To.Spool], i == len(hops)-1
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
			case h.failed() && !h.record.DiskWasFull && !slices.ContainsFunc(hops[:i], func(earlier *hop) bool { return earlier.failed() && earlier.To.Spool == h.To.Spool }):
				tally.failed++
			}
		}
	}
}

func (h *hop) failed() bool { return h.record != nil && h.record.State == spool.Failed }

// isSuspect reports whether the host fails every task, while another gets them done.
func (s *site) isSuspect() bool {
	const enoughToTell = 2
	return s.tally.done == 0 && s.tally.failed >= enoughToTell &&
		slices.ContainsFunc(s.batch.sites, func(other *site) bool { return other.tally.done > 0 && other.isAble() })
}

func (s *site) isAble() bool { return s.session != nil && s.unfit == nil && s.settings.Most > 0 }

// takes reports whether t may go here.
func (s *site) takes(t *task, edition string) bool {
	return s.isAble() && (s.has(edition) || s.batch.DryRun) && (s.folders == nil || s.folders[t.dir])
}

// A dealer shares tasks out so that all hosts would finish together.
type dealer struct {
	sites  []*site
	weight []float64
}

func (b *batch) newDealer() *dealer {
	d := new(dealer)
	for _, s := range b.sites {
		// A host with nothing free gets a task only if no other can, and more when it has come free.
		weight := max(float64(s.width()), float64(s.settings.Most)*1e-9)
		if s.isSuspect() {
			weight *= 1e-18
		}
		d.sites, d.weight = append(d.sites, s), append(d.weight, weight)
	}
	return d
}

// pick returns the site for t, or nil.
func (d *dealer) pick(t *task, edition string) *site {
	var (
		best  *site
		least float64
	)
	for i, s := range d.sites {
		if load := float64(s.tally.waiting+s.tally.running+1) / d.weight[i]; (best == nil || load < least) && s.takes(t, edition) {
			best, least = s, load
		}
	}
	if best != nil {
		best.tally.waiting++
	}
	return best
}

// next returns the ticket for the hop after h.
func (h *hop) next(to *site, edition string, retries int) spool.Ticket {
	entry := h.Entry
	entry.Hop, entry.Edition, entry.Retries = entry.Hop+1, edition, retries
	return spool.Ticket{Entry: entry, To: to.place()}
}

// rerun returns the edition in which the ended hop h is to run again, or "".
func (b *batch) rerun(t *task, h *hop, at *site) string {
	able := func(edition string, want func(*site) bool) bool {
		return slices.ContainsFunc(b.sites, func(s *site) bool { return s.takes(t, edition) && want(s) })
	}
	anywhere := func(*site) bool { return true }
	switch {
	case t.again == h && h.is(spool.Cancelled) && able(h.Entry.Edition, anywhere):
		return h.Entry.Edition
	case t.again == h && able(b.code.edition, anywhere):
		return b.code.edition
	case b.failedForDisk(t, h) && able(h.Entry.Edition, anywhere):
		return h.Entry.Edition
	case h.is(spool.Failed) && b.file.Retries > 0 && at.isSuspect() &&
		able(h.Entry.Edition, func(s *site) bool { return s.tally.done > 0 }):
		return h.Entry.Edition
	}
	return ""
}

// orders returns what the site is to do next.
func (s *site) orders(install func(*spool.Orders)) (*spool.Orders, error) {
	b, orders := s.batch, new(spool.Orders)
	// A full disk takes no new file, but a task's record has room for the line that hands it on.
	hasRoom := s.full == nil
	canDeliver := hasRoom && s.preparation == nil && !s.lacksCode() && !disk.IsFull(s.unfit)
	if hasRoom && s.installed == nil {
		install(orders)
		orders.SetHead(b.head)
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
			text, err := s.payload(t, h.Entry.Edition)
			if err != nil {
				return nil, err
			}
			orders.Deliver(h.Entry, text)
		case h.is(spool.Queued):
			waiting = append(waiting, t)
		default:
			if edition := b.rerun(t, h, s); edition != "" {
				orders.Send(h.record, h.next(dealer.pick(t, edition), edition, 0))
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
func (s *site) withdraw(orders *spool.Orders) {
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
func (s *site) drain(orders *spool.Orders, waiting []*task, dealer *dealer) {
	for _, t := range waiting {
		h := s.batch.ledger.last(t.id)
		if to := dealer.pick(t, h.Entry.Edition); to != nil && to != s && !to.isSuspect() && !orders.Full() {
			retries := h.Entry.Retries
			if s.isSuspect() {
				retries = 0
			}
			orders.Send(h.record, h.next(to, h.Entry.Edition, retries))
		}
	}
}

// isIdle reports whether a task that came here would start at once.
func (s *site) isIdle() bool {
	return s.isAble() && s.preparation == nil && s.tally.waiting == 0 && s.width() > s.tally.running && !s.isSuspect()
}

// share moves the tasks that would start last to idle hosts, in proportion to their width.
func (s *site) share(orders *spool.Orders, waiting []*task) {
	idle := slices.DeleteFunc(slices.Clone(s.batch.sites), func(other *site) bool { return other == s || !other.isIdle() })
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
			if h := s.batch.ledger.last(waiting[i].id); to.takes(waiting[i], h.Entry.Edition) {
				orders.Send(h.record, h.next(to, h.Entry.Edition, h.Entry.Retries))
				waiting[i], due = nil, due-1
				to.tally.waiting++
			}
		}
	}
}
