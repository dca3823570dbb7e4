package placement

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/lists"
)

// A prospect is a card that a ticket may wait for.
type prospect struct {
	*card
	at time.Time
	// isAtHand says that it is free, or has only jobs that would yield.
	isAtHand bool
	// isDraining says that the ticket keeps it already, and that its jobs have yet to end.
	isDraining bool
}

// collect keeps for w the cards that will be free first, unless an earlier ticket waits for those.
func (p *pass) collect(w *waiter) {
	isOpen := func(c *card) bool { return !c.isContested }
	if !w.isOwn && (!w.mayCollect() || !slices.ContainsFunc(p.cards, isOpen)) {
		return
	}
	prospects := p.prospectsOf(w)
	wanted := w.cardsWanted(prospects)
	if len(prospects) < wanted || p.awaitsCap(w, wanted) {
		return
	}
	if len(w.starts) == 0 {
		w.couldCollect, w.expected = true, whenFree(prospects, wanted)
	}
	open := slices.DeleteFunc(prospects, func(c prospect) bool { return c.isContested })
	if len(open) < wanted || !w.mayCollect() {
		return
	}
	for _, c := range open {
		c.isContested = true
	}
	neededAt := whenFree(open, wanted)
	for _, c := range open[:wanted] {
		c.collector, c.neededAt = w, neededAt
		if len(w.starts) == 0 && p.isOpenToOthers(c.card, w) {
			w.collected = append(w.collected, c.card)
		}
	}
	p.lastTaker = w
}

// whenFree returns when so many of these cards will be free.
func whenFree(prospects []prospect, count int) time.Time {
	times := make([]time.Time, len(prospects))
	for i, c := range prospects {
		times[i] = c.at
	}
	slices.SortFunc(times, time.Time.Compare)
	return times[count-1]
}

// cardsWanted returns how many of these cards are sure to suffice for w's next start.
func (w *waiter) cardsWanted(prospects []prospect) int {
	perCard := w.together
	for _, c := range prospects {
		perCard = min(perCard, JobsPerCard(*c.GPU, w.Needs))
	}
	return w.Needs.GPUs * ((w.together + perCard - 1) / perCard)
}

// prospectsOf returns the cards that w may wait for, the earliest first.
func (p *pass) prospectsOf(w *waiter) []prospect {
	prospects := make([]prospect, 0, len(p.cards))
	for _, c := range p.cards {
		if at, isWorthIt := c.freeAt(w, p.Now); isWorthIt && c.suits(w) {
			isAtHand := !at.After(p.Now)
			prospects = append(prospects, prospect{c, at, isAtHand, !isAtHand && w.keeps(c)})
		}
	}
	slices.SortStableFunc(prospects, func(a, b prospect) int {
		return cmp.Or(
			// A free card is no better than a low job's. Else the choice would move to each that is freed for a later ticket.
			lists.TrueFirst(a.isAtHand, b.isAtHand),
			lists.TrueFirst(a.holdOf(w) != nil, b.holdOf(w) != nil),
			// A card that sharers are leaving stays the choice, or new ones would come each time that another looks better.
			lists.TrueFirst(a.isDraining, b.isDraining),
			a.at.Compare(b.at),
		)
	})
	return prospects
}

// awaitsCap reports whether the host's limit for a person bars so many more cards, even with their holds and their low jobs' cards.
func (p *pass) awaitsCap(w *waiter, wanted int) bool {
	stays := func(claim *hostdir.Claim) bool {
		return claim.User == w.User && !w.owns(claim) && !yieldsTo(claim, w, p.Now)
	}
	for _, c := range p.cards {
		if slices.ContainsFunc(c.claims, stays) {
			wanted++
		}
	}
	return p.Rules.MaxGPUsPerUser > 0 && wanted > p.Rules.MaxGPUsPerUser
}

// isOpenToOthers reports whether anybody could start on the card if w did not keep it.
func (p *pass) isOpenToOthers(c *card, w *waiter) bool {
	if slices.ContainsFunc(c.claims, func(claim *hostdir.Claim) bool { return claim.IsHold }) {
		return false
	}
	isFree := !slices.ContainsFunc(c.claims, func(claim *hostdir.Claim) bool { return !yieldsTo(claim, w, p.Now) })
	return isFree || w.keeps(c) || slices.ContainsFunc(c.claims, p.mayBeJoined)
}

// mayBeJoined reports whether the job shares its cards, with anybody or with tasks of its batch that wait.
func (p *pass) mayBeJoined(claim *hostdir.Claim) bool {
	return claim.ShareMiB > 0 || slices.ContainsFunc(p.waiting, func(w *waiter) bool { return w.ID == claim.Batch && w.Needs.PerGPU > 1 })
}

// kept returns the UUIDs of the cards that w is to show as collected. By that it would go ahead of its equals in priority,
// and could take their cards. So it shows none until those before it have started.
func (w *waiter) kept() (uuids []string) {
	if !w.mayCollect() || w.isBehindEqual {
		return nil
	}
	cards := w.collected
	if len(w.starts) > 0 {
		cards = w.starts[0].cards
	}
	for _, c := range cards {
		uuids = append(uuids, c.UUID)
	}
	return uuids
}
