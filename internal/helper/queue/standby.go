//go:build linux

package queue

import (
	"context"
	"time"

	"github.com/fleet/fleet/internal/spool"
)

// blockedPause is how long a host that could start no task on a free card asks for no more. Else they would go to and fro.
const blockedPause = 30 * time.Second

// standBy is the turn of a worker whose queue is empty. While a peer offers tasks, it holds
// a ticket for them, and asks for some when that ticket's turn has come.
func (w *worker) standBy(ctx context.Context, settings spool.Settings, busy int, localFault error) wait {
	w.isHeldUp = true
	history := w.spool.History(settings)
	from := w.exchange.bestOffer()
	mayTake := w.exchange.isOn && settings.Slots > 0 && !w.spool.IsPaused() && !w.spool.IsCancelled() && !isSuspect(history)
	standing := wait{reason: spool.WaitingElsewhere, pause: turnPause}
	if !mayTake || from == nil {
		w.waiter.Leave()
		if mayTake && w.spool.SeesTasksElsewhere(settings) {
			return standing
		}
		return wait{pause: turnPause}
	}
	plan := w.plan(settings, busy, localFault)
	request := w.request(settings, []candidate{{spec: from.heard.Outline}})
	request.Count = min(plan.starts, mostAtOnce)
	request.Ticket.Count, request.Ticket.CollectsElsewhere = min(from.heard.Count, settings.Slots), from.heard.AreFew
	switch {
	case plan.starts == 0:
		w.stay(request, plan.reason)
	case time.Since(w.blockedAt) < blockedPause:
		w.waiter.Block(request, spool.WaitingForHost+"it could not just now")
	case time.Since(from.refusedAt) < refusalPause:
		w.waiter.Block(request, "its tasks are on another host, which gave none just now")
	case plan.checksLimits && w.waiter.Overload(ctx, request, settings.Limits) != "": // which has blocked the ticket
	default:
		began := time.Now()
		prospect, _ := w.waiter.Look(ctx, request) // one that fails has no room, and the ticket says why
		from.ask(wantFor(from.heard.kind, prospect.Room, history))
		w.isHeldUp = false
		standing.pause = pauseAfterProbe(time.Since(began))
	}
	return standing
}
