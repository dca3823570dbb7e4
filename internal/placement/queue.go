package placement

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/lists"
)

// A pass is the one rule of admission. It goes through a host's tickets in their order, and lets each start, collect
// or wait, as if the earlier ones had done so. Every login comes to the same result, so no server is needed.
type pass struct {
	hostdir.Queue
	cards []*card
	// waiting are the tickets that have yet to have their turn, and blocked those that get none.
	waiting, blocked []*waiter
	// served has the others, in the order of their first turn.
	served []*waiter
}

// newPass returns a pass that has not begun. own takes the place of the ticket with its id; it may be nil.
func newPass(snapshot gpuprobe.Snapshot, own *waiter) *pass {
	p := &pass{Queue: snapshot.Queue}
	claims := claimsByCard(p.Claims)
	for _, gpu := range snapshot.GPUs {
		p.cards = append(p.cards, newCard(gpu, claims[gpu.UUID]))
	}
	if own != nil {
		p.waiting = append(p.waiting, own)
	}
	for _, ticket := range p.Tickets {
		if own != nil && ticket.ID == own.ID {
			continue
		}
		w := newWaiter(ticket, p.Queue)
		w.reason = cmp.Or(w.Blocked, p.Rules.Closed(), overLimits(w, p.Rules))
		if w.reason == "" && w.left <= 0 {
			w.reason = fmt.Sprintf("its own tasks take all its slots (%d)", w.Slots)
		}
		if w.reason == "" {
			p.waiting = append(p.waiting, w)
		} else {
			p.blocked = append(p.blocked, w)
		}
	}
	if len(p.waiting) > 1 {
		p.weighUse()
	}
	return p
}

// weighUse adds to the ledgers, which have only the jobs that have ended, the time of those that run.
func (p *pass) weighUse() {
	running := map[string]float64{}
	for _, c := range p.cards {
		for user, claim := range c.longestByUser() {
			running[user] += p.Now.Sub(claim.Since).Seconds() * hostdir.Weight(claim.Priority) * c.heldBy(user, job.Low)
		}
	}
	for _, w := range p.waiting {
		w.use = running[w.User]
		for _, ledger := range p.Use {
			w.use += ledger.Of(w.User, p.Now)
		}
	}
}

func (c *card) longestByUser() map[string]*hostdir.Claim {
	longest := map[string]*hostdir.Claim{}
	for _, claim := range c.claims {
		if other := longest[claim.User]; !claim.Since.IsZero() && (other == nil || claim.Since.Before(other.Since)) {
			longest[claim.User] = claim
		}
	}
	return longest
}

// heldBy returns how much of the card a person holds with jobs of at least that priority.
func (c *card) heldBy(user string, least job.Priority) (fraction float64) {
	for _, claim := range c.claims {
		if claim.User == user && claim.Priority >= least {
			fraction += c.fractionOf(claim.ShareMiB)
		}
	}
	return min(fraction, 1)
}

// reorder counts no low job against a person's other work, since it would yield.
func (p *pass) reorder() {
	if len(p.waiting) < 2 {
		return
	}
	type class struct {
		user  string
		least job.Priority
	}
	held := map[class]float64{}
	for _, w := range p.waiting {
		key := class{w.User, min(w.Priority, job.Normal)}
		if _, isKnown := held[key]; !isKnown {
			held[key] = 0
			for _, c := range p.cards {
				held[key] += c.heldBy(key.user, key.least)
			}
		}
		w.held = held[key]
	}
	sortTurns(p.waiting, p.Now)
}

// runUntil serves tickets until isEnough says so of the next one, or none is left.
func (p *pass) runUntil(isEnough func(next *waiter) bool) {
	p.reorder()
	for len(p.waiting) > 0 && !isEnough(p.waiting[0]) {
		w := p.waiting[0]
		if len(w.starts) == 0 {
			p.served = append(p.served, w)
		}
		hasStarted := p.serve(w)
		if !hasStarted || w.left == 0 {
			p.waiting = p.waiting[1:]
		}
		if hasStarted {
			p.reorder()
		}
	}
}

// serve gives w its turn, and reports whether it has started jobs.
func (p *pass) serve(w *waiter) bool {
	// Work that spans hosts starts when its client says so. Until then it can only collect.
	if (w.isOwn || !w.SpansHosts()) && p.start(w) {
		return true
	}
	if w.maySplit && w.together > 1 {
		w.together = 1
		return p.serve(w)
	}
	p.collect(w)
	if len(w.starts) == 0 {
		w.reason = p.explain(w)
	}
	return false
}

func (p *pass) start(w *waiter) bool {
	if w.Needs.GPUs == 0 {
		w.starts, w.left = make([]start, w.left), 0
		return true
	}
	var before []card
	if w.together > 1 {
		for _, c := range p.cards {
			before = append(before, *c)
		}
	}
	var starts []start
	for range w.together {
		chosen := choose(p.offersTo(w), w.Needs.GPUs)
		if chosen == nil {
			for i := range before {
				*p.cards[i] = before[i]
			}
			return false
		}
		starts = append(starts, p.take(w, chosen))
	}
	w.starts = append(w.starts, starts...)
	w.left -= w.together
	w.together, w.Collected, w.Since = 1, nil, p.Now.Add(time.Second)
	w.couldCollect = true
	return true
}

// A prospect is a card that a ticket may wait for.
type prospect struct {
	*card
	at time.Time
}

// collect keeps for w the cards that will be free first, unless an earlier ticket waits for those.
func (p *pass) collect(w *waiter) {
	prospects := p.prospectsOf(w)
	wanted := w.Needs.GPUs * w.together
	if w.Needs.ShareMiB > 0 && len(prospects) >= w.Needs.GPUs {
		wanted = min(wanted, len(prospects)) // they may all fit on fewer
	}
	if len(w.starts) == 0 && wanted > 0 && len(prospects) >= wanted {
		w.couldCollect, w.expected = true, prospects[wanted-1].at
	}
	open := slices.DeleteFunc(prospects, func(c prospect) bool { return c.isContested })
	if wanted == 0 || len(open) < wanted || !w.mayCollect(p.Now) {
		return
	}
	for _, c := range open {
		c.isContested = true
	}
	for _, c := range open[:wanted] {
		c.collector, c.neededAt = w, open[wanted-1].at
		if len(w.starts) == 0 && c.isOpenToOthers(w, p.Now) {
			w.collected = append(w.collected, c.card)
		}
	}
}

// prospectsOf returns the cards that w may wait for, the earliest first, as far as the host's limit for a person allows.
func (p *pass) prospectsOf(w *waiter) (prospects []prospect) {
	for _, c := range p.cards {
		if at, isWorthIt := c.freeAt(w, p.Now); isWorthIt && c.suits(w) {
			prospects = append(prospects, prospect{c, at})
		}
	}
	slices.SortStableFunc(prospects, func(a, b prospect) int {
		// A card that sharers are leaving stays the choice, or new ones would come each time that another looks better.
		isDraining := func(c prospect) bool { return slices.Contains(w.Collected, c.UUID) && len(c.claims) > 0 }
		return cmp.Or(
			lists.TrueFirst(len(a.jobsBeside(w)) == 0, len(b.jobsBeside(w)) == 0),
			lists.TrueFirst(!a.at.After(p.Now), !b.at.After(p.Now)),
			lists.TrueFirst(isDraining(a), isDraining(b)),
			a.at.Compare(b.at),
		)
	})
	if p.moreAllowed(w.User) >= w.Needs.GPUs*w.together {
		return prospects
	}
	// It awaits the limit, and only the person's own low jobs can lift that at once.
	allowed := p.moreAllowed(w.User)
	return slices.DeleteFunc(prospects, func(c prospect) bool {
		if c.isUsedBy(w.User) {
			return c.at.After(p.Now)
		}
		allowed--
		return allowed < 0
	})
}

// isOpenToOthers reports whether anybody could start on the card if w did not keep it.
func (c *card) isOpenToOthers(w *waiter, now time.Time) bool {
	isShared := len(c.claims) > 1 || slices.ContainsFunc(c.claims, func(claim *hostdir.Claim) bool { return claim.ShareMiB > 0 })
	isFree := !slices.ContainsFunc(c.claims, func(claim *hostdir.Claim) bool { return !yieldsTo(claim, w, now) })
	return isFree || isShared || slices.Contains(w.Collected, c.UUID)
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
	p.runUntil(func(*waiter) bool { return false })
	slices.SortFunc(p.blocked, func(a, b *waiter) int { return compareTurns(a, b, p.Now) })
	var standings []Standing
	for _, w := range slices.Concat(p.served, p.blocked) {
		standings = append(standings, Standing{published[w.ID], cmp.Or(w.reason, p.explainStart(w))})
	}
	return standings
}
