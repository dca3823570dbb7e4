package placement

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/grouping"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/lists"
)

// A tier is how good a card is for a job. A lower one is taken first.
type tier int

const (
	ownHold        tier = iota
	besideSharers       // which leaves whole cards to those who need them
	free                // and nobody keeps it
	besideSiblings      // so every card gets one task of a batch before any gets two
	gap                 // a collector keeps it, and the job will not be in its way
	beingLeft           // by low jobs that yield anyway
	takenFromLow
)

// An offer is a card that a job could have.
type offer struct {
	*card
	tier tier
	// rank orders the offers of one tier, the lowest first.
	rank int64
	// yielding are the low jobs that would have to make room.
	yielding []*hostdir.Claim
}

// A start is the cards of one job.
type start struct {
	cards []*card
	// yielding are the low jobs that must go first.
	yielding []*hostdir.Claim
	// isPreferred says that it takes no card that others could have had whole.
	isPreferred bool
	fraction    float64
	heldUntil   time.Time
}

// offerTo reports false if w cannot have the card now, not even from a low job.
func (c *card) offerTo(w *waiter, now time.Time) (offer, bool) {
	if !c.isClear || !c.suits(w) {
		return offer{}, false
	}
	isHeld := c.holdOf(w) != nil
	isGap := c.collector != nil && !isHeld
	if isGap && !c.fitsGap(w, now) {
		return offer{}, false
	}
	o := offer{card: c}
	others := c.jobsBeside(w)
	// A collected card takes no new sharer.
	for isGap && len(others) > 0 || !c.mayJoin(w, others) {
		next := youngestToYield(others, w, now)
		if next == nil {
			return o, false
		}
		o.yielding = append(o.yielding, next)
		others = slices.DeleteFunc(slices.Clone(others), func(claim *hostdir.Claim) bool { return claim == next })
	}
	if !c.isCertain && len(o.yielding)+len(c.leaving) == 0 {
		return o, false
	}
	isStaying := func(claim *hostdir.Claim) bool { return claim.YieldsBy.IsZero() }
	switch {
	case slices.ContainsFunc(o.yielding, isStaying):
		o.tier, o.rank = takenFromLow, workLost(o.yielding, now)
	case len(o.yielding)+len(c.leaving) > 0:
		o.tier = beingLeft
	case isHeld:
		o.tier, o.rank = ownHold, int64(len(others))
	case isGap:
		o.tier = gap
	case len(others) == 0:
		o.tier, o.rank = free, sizeRank(c.GPU, w.Needs)
	case w.Needs.ShareMiB > 0:
		o.tier, o.rank = besideSharers, int64(spareMiB(c.GPU, others))
	default:
		o.tier, o.rank = besideSiblings, int64(len(others))
	}
	return o, true
}

// sizeRank gives a job that has stated its memory the smallest slice that fits, and so leaves whole GPUs to others.
// Any other job gets a slice only when no whole GPU is free, and then the largest.
func sizeRank(gpu *gpuprobe.GPU, needs job.Needs) int64 {
	switch {
	case gpu.Slice == "":
		return 0
	case needs.MemoryMiB > 0 || needs.ShareMiB > 0:
		return int64(capacity(gpu)) - job.MostShareMiB
	}
	return job.MostShareMiB - int64(capacity(gpu))
}

// fitsGap reports whether a job of w's would be off the card when its collector can start.
func (c *card) fitsGap(w *waiter, now time.Time) bool {
	wouldYield := yieldsTo(&hostdir.Claim{Priority: w.Priority, IsHold: w.IsHold}, c.collector, now)
	return wouldYield || w.Timeout > 0 && !now.Add(w.Timeout).After(c.neededAt)
}

// youngestToYield prefers a job that is yielding already. It returns nil if none would.
func youngestToYield(claims []*hostdir.Claim, w *waiter, now time.Time) (next *hostdir.Claim) {
	for _, claim := range claims {
		if !yieldsTo(claim, w, now) {
			continue
		}
		if next == nil || cmp.Or(lists.TrueFirst(!claim.YieldsBy.IsZero(), !next.YieldsBy.IsZero()), next.Since.Compare(claim.Since)) < 0 {
			next = claim
		}
	}
	return next
}

// workLost returns the card-seconds that these jobs have run.
func workLost(claims []*hostdir.Claim, now time.Time) (seconds int64) {
	for _, claim := range claims {
		seconds += int64(now.Sub(claim.Since).Seconds()) * int64(len(claim.GPUUUIDs))
	}
	return seconds
}

// offersTo returns the cards that w could have, the best first, as far as the host's limit for a person allows.
func (p *pass) offersTo(w *waiter) (offers []offer) {
	for _, c := range p.cards {
		if o, ok := c.offerTo(w, p.Now); ok {
			offers = append(offers, o)
		}
	}
	slices.SortStableFunc(offers, func(a, b offer) int { return cmp.Or(cmp.Compare(a.tier, b.tier), cmp.Compare(a.rank, b.rank)) })
	allowed := p.moreAllowed(w.User)
	return slices.DeleteFunc(offers, func(o offer) bool {
		if o.isUsedBy(w.User) {
			return false
		}
		allowed--
		return allowed < 0
	})
}

// moreAllowed returns how many cards a person may take besides those that they are on.
func (p *pass) moreAllowed(user string) int {
	if p.Rules.MaxGPUsPerUser == 0 {
		return math.MaxInt
	}
	allowed := p.Rules.MaxGPUsPerUser
	for _, c := range p.cards {
		if c.isUsedBy(user) {
			allowed--
		}
	}
	return max(allowed, 0)
}

// choose returns the cards for one job of w's, or nil: the best-linked of the best tiers that have enough.
func (p *pass) choose(w *waiter) []offer {
	offers := p.offersTo(w)
	if len(offers) < w.Needs.GPUs {
		return nil
	}
	choices := make([]grouping.Offer, len(offers))
	for i, o := range offers {
		choices[i] = o.Offer(o.position)
		choices[i].Tier = int(o.tier)
		if o.tier != besideSharers || w.Needs.GPUs == 1 { // else a good link matters more than a tight fit
			choices[i].Cost = o.rank
		}
	}
	var chosen []offer
	for _, position := range p.links.Choose(choices, w.Needs.GPUs, p.freeCards()) {
		chosen = append(chosen, offers[slices.IndexFunc(offers, func(o offer) bool { return o.position == position })])
	}
	return chosen
}

func (p *pass) freeCards() []int {
	positions := make([]int, 0, len(p.cards))
	for _, c := range p.cards {
		if c.isFree() {
			positions = append(positions, c.position)
		}
	}
	return positions
}

// take puts one job of w's on the chosen cards, for the rest of the pass.
func (p *pass) take(w *waiter, chosen []offer) start {
	// It has yet to start. So it cannot yield, and if it is a hold, it has no cards for its owner's jobs.
	claim := &hostdir.Claim{User: w.User, Priority: w.Priority, Since: p.Now, ShareMiB: w.Needs.ShareMiB, Batch: w.ID, IsUnsupervised: true}
	if w.Timeout > 0 {
		claim.Until = p.Now.Add(w.Timeout)
	}
	s := start{isPreferred: true}
	for _, o := range chosen {
		for _, low := range o.yielding {
			p.evict(low)
		}
	}
	for _, o := range chosen {
		s.yielding = append(s.yielding, o.leaving...)
		if hold := o.holdOf(w); hold != nil {
			s.heldUntil = hold.Until
		}
		s.cards = append(s.cards, o.card)
		s.isPreferred = s.isPreferred && o.tier < free
		s.fraction = o.fractionOf(w.Needs.ShareMiB) / float64(siblingsPerCard(o.GPU, w.Needs))
		o.claims = append(slices.Clip(o.claims), claim)
		o.promisedTo = cmp.Or(o.promisedTo, w)
	}
	return s
}

// evict takes a low job off all its cards.
func (p *pass) evict(low *hostdir.Claim) {
	for _, c := range p.cards {
		if i := slices.Index(c.claims, low); i >= 0 {
			c.claims = slices.Delete(slices.Clone(c.claims), i, i+1)
			c.leaving = append(slices.Clip(c.leaving), low)
		}
	}
}
