package placement

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/lists"
)

// overdueAfter is how long a ticket waits before only priority and age count for it.
const overdueAfter = time.Hour

// An account is what one person has of the host, and has had.
type account struct {
	held, heldWithLow float64 // in cards
	use               float64 // in card-seconds
}

// held counts no low job against a person's other work, since it would yield.
func (w *waiter) held() float64 {
	if w.Priority == job.Low {
		return w.account.heldWithLow
	}
	return w.account.held
}

// compareTurns is the order of the queue. A ticket that has begun to collect stays ahead of its equals in priority.
func compareTurns(a, b *waiter) int {
	isCollecting := len(a.Collected) > 0
	switch {
	case a.Priority != b.Priority:
		return cmp.Compare(b.Priority, a.Priority)
	case isCollecting != (len(b.Collected) > 0):
		return lists.TrueFirst(isCollecting, !isCollecting)
	case a.isOverdue != b.isOverdue:
		return lists.TrueFirst(a.isOverdue, b.isOverdue)
	case a.isOverdue || isCollecting:
		return compareAges(a, b)
	case a.held() != b.held():
		return cmp.Compare(a.held(), b.held())
	case a.account.use != b.account.use:
		return cmp.Compare(a.account.use, b.account.use)
	}
	return compareAges(a, b)
}

func compareAges(a, b *waiter) int {
	if order := a.Since.Compare(b.Since); order != 0 {
		return order
	}
	return cmp.Compare(a.ID, b.ID)
}

// compareSubmissions is an order that is the same on every host.
func compareSubmissions(a, b *waiter) int {
	return cmp.Or(cmp.Compare(b.Priority, a.Priority), a.Submitted.Compare(b.Submitted), cmp.Compare(a.ID, b.ID))
}

// next returns the waiter whose turn it is. One that spans hosts lets those go first that were submitted before it,
// or two of them could each keep what the other needs.
func (p *pass) next() *waiter {
	first := slices.MinFunc(p.waiting, compareTurns)
	if slices.Contains(p.spanning, first) {
		return p.spanning[0]
	}
	return first
}

// weighUse sums up each person's ledgers, which have only the jobs that have ended, and the time of those that run.
func (p *pass) weighUse() {
	for _, ledger := range p.Use {
		for user := range ledger.Seconds {
			if a := p.accounts[user]; a != nil {
				a.use += ledger.Of(user, p.Now)
			}
		}
	}
	for user, a := range p.accounts {
		p.countHeld(user)
		for _, c := range p.cards {
			if claim := c.oldestOf(user); claim != nil {
				a.use += p.Now.Sub(claim.Since).Seconds() * hostdir.Weight(claim.Priority) * c.heldBy(user, job.Low)
			}
		}
	}
}

// countHeld brings a person's account up to date, if they wait.
func (p *pass) countHeld(user string) {
	a := p.accounts[user]
	if a == nil {
		return
	}
	a.held, a.heldWithLow = 0, 0
	for _, c := range p.cards {
		a.held += c.heldBy(user, job.Normal)
		a.heldWithLow += c.heldBy(user, job.Low)
	}
}

// oldestOf returns nil if the person has no claim on the card that tells when it began.
func (c *card) oldestOf(user string) (oldest *hostdir.Claim) {
	for _, claim := range c.claims {
		if claim.User == user && !claim.Since.IsZero() && (oldest == nil || claim.Since.Before(oldest.Since)) {
			oldest = claim
		}
	}
	return oldest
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
