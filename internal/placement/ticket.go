package placement

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

// TicketOf returns the ticket of count jobs that are like spec, and that have yet to begin waiting.
func TicketOf(id string, spec job.Spec, count int) hostdir.Ticket {
	needs := spec.Needs
	needs.Port = nil
	return hostdir.Ticket{
		Version: hostdir.TicketVersion, ID: id, Name: cmp.Or(spec.Name, spec.NamePrefix), User: spec.Person.Owner,
		Priority: spec.Priority, Needs: needs, Timeout: spec.Timeout, IsHold: spec.IsHold, Count: count,
	}
}

// A waiter is a ticket, as one pass over the queue works through it.
type waiter struct {
	hostdir.Ticket
	left     int  // how many of its jobs may yet start
	together int  // how many of them its next start must take
	maySplit bool // its jobs may also start one by one, since other hosts can take the rest
	isOwn    bool // Place was asked about it

	isOverdue bool
	account   *account // of its user

	starts    []start
	collected []*card
	// isBehindEqual says that an earlier ticket of its priority starts or collects.
	isBehindEqual bool
	// couldCollect says that it waits only for jobs whose end may be waited for, whether or not it is its turn.
	couldCollect bool
	expected     time.Time // when it would then start
	reason       string
}

// maxStarts bounds the work that one ticket makes in a pass.
const maxStarts = 256

func newWaiter(ticket hostdir.Ticket, queue hostdir.Queue) *waiter {
	w := &waiter{Ticket: ticket, left: min(ticket.Count, maxStarts), together: 1}
	w.Timeout = queue.Rules.Timeout(ticket.Timeout)
	w.isOverdue = queue.Now.Sub(ticket.Since) >= overdueAfter
	if ticket.Together {
		w.together = w.left
	}
	if ticket.Slots > 0 {
		running := 0
		for _, claim := range queue.Claims {
			if claim.Batch == ticket.ID {
				running++
			}
		}
		w.left = min(w.left, ticket.Slots-running)
	}
	return w
}

// ownWaiter returns the jobs that Place was asked about. With no ticket on the host, they are the youngest.
func ownWaiter(queue hostdir.Queue, spec job.Spec, policy Policy) *waiter {
	ticket := TicketOf(policy.Ticket, spec, policy.PerHost)
	ticket.Since = queue.Now.Add(time.Second) // a probe tells the time in whole seconds
	together := 1
	if i := slices.IndexFunc(queue.Tickets, func(t hostdir.Ticket) bool { return t.ID == policy.Ticket }); i >= 0 {
		published := queue.Tickets[i]
		ticket.Since, ticket.Submitted = published.Since, published.Submitted
		ticket.Collected, ticket.CollectsElsewhere = published.Collected, published.CollectsElsewhere
		if published.Together {
			together = min(published.Count, policy.PerHost)
		}
	}
	if policy.Together {
		together = policy.PerHost
	}
	w := newWaiter(ticket, queue)
	w.together, w.isOwn = min(together, w.left), true
	w.maySplit = !policy.Together
	return w
}

// mayCollect is false where other hosts keep cards for it, until it has waited too long for those.
func (w *waiter) mayCollect() bool { return !w.CollectsElsewhere || !w.SpansHosts() && w.isOverdue }

// keeps reports whether the ticket shows the card as collected, and has not lost it to a higher priority since.
func (w *waiter) keeps(c *card) bool {
	hasTaken := func(claim *hostdir.Claim) bool { return claim.Priority > w.Priority && claim.ShareMiB == 0 }
	return slices.Contains(w.Collected, c.UUID) && !slices.ContainsFunc(c.claims, hasTaken)
}
