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

	held, use float64 // of its user

	starts    []start
	collected []*card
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

func (w *waiter) isOverdue(now time.Time) bool { return now.Sub(w.Since) >= overdueAfter }

// mayCollect is false where other hosts keep cards for it, until it has waited too long for those.
func (w *waiter) mayCollect(now time.Time) bool {
	return !w.CollectsElsewhere || !w.SpansHosts() && w.isOverdue(now)
}

// compareTurns is the order of the queue.
func compareTurns(a, b *waiter, now time.Time) int {
	byAge := cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.ID, b.ID))
	first := cmp.Or(
		cmp.Compare(b.Priority, a.Priority),
		lists.TrueFirst(len(a.Collected) > 0, len(b.Collected) > 0),
		lists.TrueFirst(a.isOverdue(now), b.isOverdue(now)),
	)
	if first != 0 {
		return first
	}
	if a.isOverdue(now) || len(a.Collected) > 0 {
		return byAge
	}
	return cmp.Or(cmp.Compare(a.held, b.held), cmp.Compare(a.use, b.use), byAge)
}

// sortTurns puts the next waiter first. Those that span hosts then swap places among themselves, into an order
// that is the same on every host, or two of them could each keep what the other needs.
func sortTurns(waiters []*waiter, now time.Time) {
	slices.SortFunc(waiters, func(a, b *waiter) int { return compareTurns(a, b, now) })
	var (
		places   []int
		spanning []*waiter
	)
	for i, w := range waiters {
		if w.SpansHosts() && (w.isOwn || w.mayCollect(now)) {
			places = append(places, i)
			spanning = append(spanning, w)
		}
	}
	slices.SortFunc(spanning, func(a, b *waiter) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), a.Submitted.Compare(b.Submitted), cmp.Compare(a.ID, b.ID))
	})
	for n, i := range places {
		waiters[i] = spanning[n]
	}
}
