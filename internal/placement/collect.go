package placement

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleet/fleet/internal/grouping"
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
	expected, areEnough := whenFree(prospects, w.Needs.GPUs, wanted)
	if !areEnough || p.awaitsCap(w, wanted) {
		return
	}
	if len(w.starts) == 0 {
		w.couldCollect, w.expected = true, expected
	}
	open := slices.DeleteFunc(prospects, func(c prospect) bool { return c.isContested })
	neededAt, areEnough := whenFree(open, w.Needs.GPUs, wanted)
	if !areEnough || !w.mayCollect() {
		return
	}
	for _, c := range open {
		c.isContested = true
	}
	for _, c := range p.cardsToKeep(w, open, wanted) {
		c.collector, c.neededAt = w, neededAt
		if len(w.starts) == 0 && p.isOpenToOthers(c, w) {
			w.collected = append(w.collected, c)
		}
	}
	p.lastTaker = w
}

// cardsToKeep returns the first of the prospects. Links decide only among those that are equally near: nobody waits for a better one.
func (p *pass) cardsToKeep(w *waiter, prospects []prospect, wanted int) []*card {
	offers := make([]grouping.Offer, len(prospects))
	tier := 0
	for i, c := range prospects {
		if i > 0 && w.compareProspects(prospects[i-1], c) != 0 {
			tier++
		}
		offers[i] = c.Offer(c.position)
		offers[i].Model, offers[i].Tier = "", tier
	}
	return lists.At(p.cards, slices.Concat(p.links.Split(offers, w.Needs.GPUs, wanted/w.Needs.GPUs)...))
}

// whenFree returns when so many of these cards will be free, in groups of one vendor. It reports false if they are too few.
func whenFree(prospects []prospect, groupSize, wanted int) (time.Time, bool) {
	if len(prospects) < wanted {
		return time.Time{}, false
	}
	prospects = slices.Clone(prospects)
	slices.SortFunc(prospects, func(a, b prospect) int { return a.at.Compare(b.at) })
	ofVendor := map[string]int{}
	for _, c := range prospects {
		vendor := c.Offer(c.position).Vendor
		ofVendor[vendor]++
		if ofVendor[vendor]%groupSize == 0 {
			wanted -= groupSize
		}
		if wanted == 0 {
			return c.at, true
		}
	}
	return time.Time{}, false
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
	slices.SortStableFunc(prospects, w.compareProspects)
	return prospects
}

func (w *waiter) compareProspects(a, b prospect) int {
	return cmp.Or(
		// A free card is no better than a low job's. Else the choice would move to each that is freed for a later ticket.
		lists.TrueFirst(a.isAtHand, b.isAtHand),
		lists.TrueFirst(a.holdOf(w) != nil, b.holdOf(w) != nil),
		// A card that sharers are leaving stays the choice, or new ones would come each time that another looks better.
		lists.TrueFirst(a.isDraining, b.isDraining),
		a.at.Compare(b.at),
	)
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
