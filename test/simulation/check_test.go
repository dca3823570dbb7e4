package simulation

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/lists"
)

// The checks go by the truth about the cards and by the rules of the queue as users are told them. They never call placement.

// check runs whenever the tickets have come to rest.
func (l *lab) check() {
	changed := lists.Filter(l.hosts, func(h *host) bool { return h.version != h.checked })
	if len(changed) == 0 {
		return
	}
	for _, h := range changed {
		l.checkNoCardIdles(h)
	}
	l.checkNoDeadlock()
	for _, w := range l.waiting {
		if slices.ContainsFunc(w.tickets, func(t *ticket) bool { return slices.Contains(changed, t.host) }) {
			l.checkGetsItsTurn(w)
		}
	}
	for _, h := range changed {
		h.checked = h.version
	}
}

// checkClaim checks that no card is given twice, and that a job gets what it has asked for and the host allows.
func (l *lab) checkClaim(r *run) {
	w, h := r.work, r.host
	if len(slices.Compact(slices.Clone(r.cards))) != w.spec.Needs.GPUs {
		l.fail(fmt.Sprintf("wrong cards: %s got %v", w, r.assigned.GPUs), h)
	}
	for _, c := range r.cards {
		switch {
		case !c.isOfKind(w):
			l.fail(fmt.Sprintf("wrong cards: %s got card %d", w, c.index), h)
		case !c.hasRoom(w, c.runsBeside(w)):
			l.fail(fmt.Sprintf("given twice: %s got card %d", w, c.index), h)
		}
	}
	if limit := h.rules.MaxGPUsPerUser; limit > 0 && h.cardsOf(r.User, r.cards) > limit {
		l.fail(fmt.Sprintf("over the cap: %s got %v", w, r.assigned.GPUs), h)
	}
	if limit := h.rules.MaxTime; limit > 0 && (r.Until.IsZero() || r.Until.Sub(r.Since) > limit) {
		l.fail(fmt.Sprintf("over the cap: %s may run until %v", w, r.Until), h)
	}
}

func (c *card) isOfKind(w *work) bool {
	needs := w.spec.Needs
	return c.memoryMiB >= max(needs.MemoryMiB, needs.ShareMiB+job.ContextMiB) && (needs.Indexes == nil || slices.Contains(needs.Indexes, c.index))
}

// runsBeside leaves out the holds that keep the card for w.
func (c *card) runsBeside(w *work) []*run {
	return lists.Filter(c.runs, func(r *run) bool { return !r.IsHold || r.User != w.user() || w.spec.IsHold })
}

// hasRoom reports whether a job of w's may run on the card beside these.
func (c *card) hasRoom(w *work, others []*run) bool {
	switch {
	case c.hasOutsider:
		return false
	case len(others) == 0:
		return true
	case c.isExclusive:
		return false
	case w.spec.Needs.ShareMiB > 0:
		return c.spareMiB(others) >= w.spec.Needs.ShareMiB+job.ContextMiB
	}
	isStranger := func(r *run) bool { return r.work.id != w.id }
	return len(others) < w.spec.Needs.PerGPU && !slices.ContainsFunc(others, isStranger)
}

func (c *card) spareMiB(others []*run) int {
	spare := c.memoryMiB * 99 / 100 // the driver has the rest
	for _, r := range others {
		if r.ShareMiB == 0 {
			return 0
		}
		spare -= max(r.ShareMiB+job.ContextMiB, r.usedMiB)
	}
	return spare
}

// cardsOf returns on how many cards a person is, with these too.
func (h *host) cardsOf(user string, more []*card) (count int) {
	for _, c := range h.cards {
		if slices.Contains(more, c) || slices.ContainsFunc(c.runs, func(r *run) bool { return r.User == user }) {
			count++
		}
	}
	return count
}

// runsAhead returns the jobs on the card that would not yield to w.
func (c *card) runsAhead(w *work) []*run {
	return lists.Filter(c.runsBeside(w), func(r *run) bool { return r.Priority > job.Low || w.spec.Priority == job.Low })
}

// openCards returns those on which a job of the ticket could start, now or after a yield, if it were alone in the queue.
func (t *ticket) openCards() []*card {
	return lists.Filter(t.host.cards, func(c *card) bool { return c.isOfKind(t.work) && c.hasRoom(t.work, c.runsAhead(t.work)) })
}

// awaitedCards returns those that the ticket may collect: no outsider, notebook or long job with no time-out is on them.
func (t *ticket) awaitedCards(now time.Time) []*card {
	isEndless := func(r *run) bool {
		isInGap := !r.Until.IsZero() && r.Priority <= t.Priority && slices.Contains(t.Collected, r.GPUUUIDs[0])
		return r.IsLasting && !isInGap || r.Until.IsZero() && now.Sub(r.Since) >= longRunning
	}
	return lists.Filter(t.host.cards, func(c *card) bool {
		return c.isOfKind(t.work) && !c.hasOutsider && !slices.ContainsFunc(c.runsAhead(t.work), isEndless)
	})
}

// awaitsLimit reports whether the ticket's slots or the host's cap would bar one more job on cards of its own.
func (t *ticket) awaitsLimit() bool {
	limit := t.host.rules.MaxGPUsPerUser
	return t.wanted() < 1 || limit > 0 && t.host.cardsOf(t.User, nil)+t.Needs.GPUs > limit
}

// mayCollect is also true for a job of one host that has waited an hour: it then collects wherever it waits.
func (t *ticket) mayCollect(now time.Time) bool {
	isChosen := !t.CollectsElsewhere || !t.SpansHosts() && now.Sub(t.Since) >= overdueAfter
	return isChosen && t.wanted() > 0 && len(t.awaitedCards(now)) >= t.Needs.GPUs
}

// checkNoCardIdles checks that no work could start on cards that no collector may keep from it.
func (l *lab) checkNoCardIdles(h *host) {
	if h.isChangingHands() {
		return
	}
	for _, t := range h.tickets {
		if t.SpansHosts() || t.awaitsLimit() {
			continue
		}
		if open := t.openCards(); len(open) >= t.Needs.GPUs && len(open)-l.keptFrom(t, open) >= t.Needs.GPUs {
			l.fail(fmt.Sprintf("idle cards: %s could start", t.work), h)
		}
	}
}

// isChangingHands is true for no longer than the grace.
func (h *host) isChangingHands() bool {
	return slices.ContainsFunc(h.runs, func(r *run) bool { return !r.YieldsBy.IsZero() }) ||
		slices.ContainsFunc(h.tickets, func(t *ticket) bool { return t.work.isLaunching })
}

// keptFrom returns how many of its open cards the other tickets may at most keep from t.
func (l *lab) keptFrom(t *ticket, open []*card) (kept int) {
	for _, other := range t.host.tickets {
		if other == t || other.Priority < t.Priority || !other.mayCollect(l.now) {
			continue
		}
		// One that could start must do so. Else two could wait for each other.
		if !other.SpansHosts() && !other.awaitsLimit() && len(other.openCards()) >= other.Needs.GPUs && !l.isBehindCollector(other) {
			continue
		}
		isBackfill := t.Priority == job.Low && other.Priority > job.Low || l.fitsGap(t, other)
		barred := lists.Filter(other.awaitedCards(l.now), func(c *card) bool {
			isShared := len(c.runsAhead(t.work)) > 0
			return slices.Contains(open, c) && (isShared || !isBackfill)
		})
		kept += min(len(barred), other.Needs.GPUs)
	}
	return kept
}

func (l *lab) isBehindCollector(t *ticket) bool {
	return slices.ContainsFunc(t.host.tickets, func(other *ticket) bool {
		mustWait := other.SpansHosts() || other.awaitsLimit() || len(other.openCards()) < other.Needs.GPUs
		return other != t && other.Priority >= t.Priority && mustWait && other.mayCollect(l.now)
	})
}

// fitsGap reports whether t's time-out ends before the time-outs of other jobs could give the collector its cards.
func (l *lab) fitsGap(t, collector *ticket) bool {
	timeout := t.host.rules.Timeout(t.Timeout)
	outlasts := func(r *run) bool { return r.Until.After(l.now.Add(timeout)) }
	sooner := lists.Filter(collector.awaitedCards(l.now), func(c *card) bool { return !slices.ContainsFunc(c.runsAhead(collector.work), outlasts) })
	return timeout > 0 && len(sooner) < collector.Needs.GPUs
}

// checkNoDeadlock looks for work that waits only on hosts where nothing will happen, since all who wait there do the same.
func (l *lab) checkNoDeadlock() {
	stuck := lists.Filter(l.hosts, func(h *host) bool {
		isAwaited := func(r *run) bool { return r.Priority > job.Low || !r.YieldsBy.IsZero() }
		return !slices.ContainsFunc(h.runs, isAwaited) && !slices.ContainsFunc(h.cards, func(c *card) bool { return c.hasOutsider })
	})
	mayMove := func(t *ticket) bool {
		return slices.ContainsFunc(t.work.tickets, func(other *ticket) bool { return !slices.Contains(stuck, other.host) })
	}
	for count := 0; count != len(stuck); {
		count = len(stuck)
		stuck = lists.Filter(stuck, func(h *host) bool { return !slices.ContainsFunc(h.tickets, mayMove) })
	}
	for _, h := range stuck {
		if i := slices.IndexFunc(h.tickets, func(t *ticket) bool { return t.Priority > job.Low && t.wanted() > 0 }); i >= 0 {
			l.fail(fmt.Sprintf("deadlock: %s waits for nothing that runs", h.tickets[i].work), stuck...)
		}
	}
}

// checkYieldsServe looks for low jobs that yield and come back for ever, with nobody the better for it.
func (l *lab) checkYieldsServe(h *host) {
	const most = 100 // a host has room for fewer
	h.vainYields++
	if h.vainYields > most {
		l.fail("livelock: low jobs yield, and nothing starts", h)
	}
}

func (l *lab) checkAllHaveStarted() {
	for _, w := range l.waiting {
		l.fail(fmt.Sprintf("deadlock: %s still waits in an empty lab", w), l.hosts...)
	}
}

// A turn lasts while a work is the first in line on as many hosts as it needs.
type turn struct {
	tickets  []*ticket
	awaited  int // cards
	began    time.Time
	deadline time.Time
}

// checkGetsItsTurn checks that nobody starves. A work that has waited an hour is in time the oldest of its priority.
// It must then start once the jobs that run now have ended, however many others come.
func (l *lab) checkGetsItsTurn(w *work) {
	if w.turn.tickets != nil && l.now.After(w.turn.deadline) && w.tickets[0].Since.Before(w.turn.began) {
		l.fail(fmt.Sprintf("starved: %s has been first since %s", w, clock(w.turn.began)), w.hosts()...)
	}
	first := lists.Filter(w.tickets, l.isFirst)
	if len(first) == 0 || w.spansHosts() && len(first) < w.jobs {
		w.turn = turn{}
		return
	}
	awaited := 0
	for _, t := range first {
		awaited += len(t.awaitedCards(l.now))
	}
	// If it has lost a card to an outsider, it may need one that it had left to others.
	isSameTurn := slices.Equal(first, w.turn.tickets) && awaited >= w.turn.awaited && first[0].Since.Before(w.turn.began)
	w.turn.awaited = awaited
	if isSameTurn {
		return
	}
	w.turn = turn{tickets: first, awaited: awaited, began: l.now, deadline: l.deadlineOf(first)}
	l.tally.turns++
}

// interruptTurns is for a ticket of a higher priority, which may come and go between two checks.
func (h *host) interruptTurns(priority job.Priority) {
	for _, t := range h.tickets {
		if t.Priority < priority {
			t.work.turn = turn{}
		}
	}
}

func (l *lab) isFirst(t *ticket) bool {
	if l.now.Sub(t.Since) < overdueAfter || t.awaitsLimit() || !t.mayCollect(l.now) {
		return false
	}
	// A hold is for its owner's jobs, whoever waits.
	if slices.ContainsFunc(t.host.runs, func(r *run) bool { return r.IsHold }) {
		return false
	}
	return !slices.ContainsFunc(t.host.tickets, func(other *ticket) bool {
		if other.Priority != t.Priority {
			return other.Priority > t.Priority
		}
		hasBegunBefore := len(other.Collected) > 0 && (t.work.turn.tickets == nil || !other.collectingSince.After(t.work.turn.began))
		return other != t && (!other.Since.After(t.Since) || hasBegunBefore)
	})
}

// deadlineOf allows for the guess at when a job with no time-out ends, by which a job in the gap may be an hour too long.
func (l *lab) deadlineOf(first []*ticket) time.Time {
	latest := l.now
	for _, t := range first {
		for _, c := range t.awaitedCards(l.now) {
			for _, r := range c.runsAhead(t.work) {
				ends := cmp.Or(r.ends, l.now.Add(r.work.length))
				latest = slices.MaxFunc([]time.Time{latest, ends, r.Until}, time.Time.Compare)
			}
		}
	}
	return latest.Add(time.Hour + 3*grace)
}

func clock(t time.Time) string { return t.Sub(opening).Round(time.Second).String() }

func (w *work) hosts() (hosts []*host) {
	for _, t := range w.tickets {
		hosts = append(hosts, t.host)
	}
	return hosts
}

func (w *work) String() string {
	needs, _ := json.Marshal(w.spec.Needs)
	return fmt.Sprintf("%s %s of %s (%s, %s, time-out %s)",
		w.spec.NamePrefix, strings.TrimLeft(w.id, "0"), w.user(), w.spec.Priority, needs, w.spec.Timeout.Round(time.Second))
}

// fail ends the test with a picture of these hosts.
func (l *lab) fail(fault string, hosts ...*host) {
	var text strings.Builder
	for _, h := range hosts {
		fmt.Fprintf(&text, "%s, %+v\n", h.name, h.rules)
		for _, c := range h.cards {
			if c.hasOutsider {
				fmt.Fprintf(&text, "  %d: an outsider\n", c.index)
			}
		}
		for _, r := range h.runs {
			fmt.Fprintf(&text, "  %v: %s from %s to %s\n", r.assigned.GPUs, r.work, clock(r.Since), clock(r.ends))
		}
		for _, t := range h.tickets {
			fmt.Fprintf(&text, "  ticket %s since %s, elsewhere %t, collected %v: %s\n",
				t.work, clock(t.Since), t.CollectsElsewhere, t.Collected, t.plan.Shortfall)
		}
	}
	l.t.Fatalf("at %s: %s\n%s", clock(l.now), fault, text.String())
}
