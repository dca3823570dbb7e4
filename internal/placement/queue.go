package placement

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/grouping"
	"github.com/fleet/fleet/internal/hostdir"
)

// maxTries is how many jobs of other tickets a pass places, whatever those ask for. The rest can only collect.
const maxTries = 2 * maxStarts

// A pass is the one rule of admission. It goes through a host's tickets in their order, and lets each start, collect
// or wait, as if the earlier ones had done so. Every login comes to the same result, so no server is needed.
type pass struct {
	hostdir.Queue
	cards    []*card
	links    *grouping.Links
	accounts map[string]*account // of those who have a ticket
	// waiting are the tickets that have yet to have their turn, and blocked those that get none.
	waiting, blocked []*waiter
	// spanning are those of waiting that need this host and others at once, by compareSubmissions.
	spanning []*waiter
	// served has the others, in the order of their first turn.
	served []*waiter
	// lastTaker is the last of them to have started on cards, or to keep some.
	lastTaker *waiter

	tries       int
	explainsAll bool // and not only the own ticket
}

// newPass returns a pass that has not begun. own takes the place of the ticket with its id; it may be nil.
func newPass(snapshot gpuprobe.Snapshot, own *waiter) *pass {
	p := &pass{Queue: snapshot.Queue, cards: newCards(snapshot), links: gpuprobe.LinksOf(snapshot.GPUs), accounts: map[string]*account{}}
	if own != nil {
		p.add(own)
	}
	for _, ticket := range p.Tickets {
		if own != nil && ticket.ID == own.ID {
			continue
		}
		w := newWaiter(ticket, p.Queue)
		w.reason = cmp.Or(w.Blocked, p.Rules.Closed(), overLimits(w, p.Rules))
		if w.reason == "" && w.left < w.together {
			w.reason = fmt.Sprintf("its own tasks take all its slots (%d)", w.Slots)
		}
		p.add(w)
	}
	slices.SortFunc(p.spanning, compareSubmissions)
	if len(p.accounts) > 1 {
		p.weighUse()
	}
	return p
}

func (p *pass) add(w *waiter) {
	if p.accounts[w.User] == nil {
		p.accounts[w.User] = &account{}
	}
	w.account = p.accounts[w.User]
	if w.reason != "" {
		p.blocked = append(p.blocked, w)
		return
	}
	p.waiting = append(p.waiting, w)
	if w.SpansHosts() {
		p.spanning = append(p.spanning, w)
	}
}

// takeTurn serves w, and reports whether it is to have another turn.
func (p *pass) takeTurn(w *waiter) bool {
	if len(w.starts) == 0 {
		p.served = append(p.served, w)
		w.isBehindEqual = p.lastTaker != nil && p.lastTaker.Priority == w.Priority
	}
	if p.serve(w) && w.left > 0 {
		return true
	}
	p.waiting, p.spanning = without(p.waiting, w), without(p.spanning, w)
	return false
}

func without(waiters []*waiter, w *waiter) []*waiter {
	if i := slices.Index(waiters, w); i >= 0 {
		return slices.Delete(waiters, i, i+1)
	}
	return waiters
}

// runThrough serves tickets until last has had its last turn. With nil, it serves all.
func (p *pass) runThrough(last *waiter) {
	for len(p.waiting) > 0 {
		w := p.next()
		hasMore := p.takeTurn(w)
		if w == last && !hasMore {
			return
		}
	}
}

// serve reports whether w has started jobs.
func (p *pass) serve(w *waiter) bool {
	// Work that spans hosts can only collect until its client starts it. It has, once it asks low jobs to yield:
	// else new ones would take each card that comes free, and it would never have them all.
	mayStart := w.isOwn || !w.SpansHosts() || len(w.Yield) > 0
	if mayStart && p.start(w) {
		return true
	}
	if w.maySplit && w.together > 1 {
		w.together = 1
		return p.serve(w)
	}
	if w.Needs.GPUs > 0 {
		p.collect(w)
	}
	if len(w.starts) == 0 && (w.isOwn || p.explainsAll) {
		w.reason = p.explain(w)
	}
	return false
}

func (p *pass) start(w *waiter) bool {
	if w.Needs.GPUs == 0 {
		w.left = 0
		return true
	}
	starts := p.placeTogether(w)
	if starts == nil {
		return false
	}
	p.lastTaker = w
	w.starts = append(w.starts, starts...)
	w.left -= w.together
	w.together, w.couldCollect = 1, true
	w.Collected, w.Since, w.isOverdue = nil, p.Now.Add(time.Second), false
	p.countHeld(w.User)
	for _, s := range starts {
		for _, low := range s.yielding {
			p.countHeld(low.User)
		}
	}
	return true
}

// placeTogether places all jobs of w's next start, or none.
func (p *pass) placeTogether(w *waiter) (starts []start) {
	var before []card
	for range w.together {
		var chosen []offer
		if w.isOwn || p.tries < maxTries {
			chosen = p.choose(w)
		}
		if chosen == nil {
			for i := range before {
				*p.cards[i] = before[i]
			}
			return nil
		}
		if before == nil && w.together > 1 {
			for _, c := range p.cards {
				before = append(before, *c)
			}
		}
		if !w.isOwn {
			p.tries++
		}
		starts = append(starts, p.take(w, chosen))
	}
	return starts
}

// A Standing is a ticket's place in its host's queue.
type Standing struct {
	hostdir.Ticket
	Reason string // what it waits for
}

// Queue returns a host's tickets, first in line first. Those that wait for something else than cards come last.
func Queue(snapshot gpuprobe.Snapshot) []Standing {
	published := map[string]hostdir.Ticket{}
	for _, ticket := range snapshot.Queue.Tickets {
		published[ticket.ID] = ticket
	}
	p := newPass(snapshot, nil)
	p.explainsAll = true
	p.runThrough(nil)
	slices.SortFunc(p.blocked, compareTurns)
	var standings []Standing
	for _, w := range slices.Concat(p.served, p.blocked) {
		standings = append(standings, Standing{published[w.ID], cmp.Or(w.reason, explainStart(w))})
	}
	return standings
}
