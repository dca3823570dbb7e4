package simulation

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/lists"
	"github.com/fleet/fleet/internal/placement"
)

// A style is who waits for a work, and how.
type style int

const (
	onHost     style = iota // one host's helper, as for a batch: admit.Waiter.Admit
	queued                  // run --queue: the helper on each host, and the first whose turn comes has it
	withClient              // run --wait: a client, which picks the hosts that collect, and launches
)

// A work is what somebody has submitted.
type work struct {
	id     string
	spec   job.Spec
	style  style
	length time.Duration // of a job; a sweep's tasks differ around it
	// jobs is how many have yet to start: one by one for a sweep, and else all at once, each on a host of its own.
	jobs, slots int

	submitted time.Time
	tickets   []*ticket
	// claimed has a launch's jobs, while it waits for low ones to yield on its other hosts.
	claimed     []*run
	isLaunching bool
	steeredAt   time.Time

	turn turn
}

func (w *work) user() string     { return w.spec.Person.Owner }
func (w *work) isSweep() bool    { return w.spec.Batch != "" }
func (w *work) spansHosts() bool { return w.jobs > 1 && !w.isSweep() }

type ticket struct {
	hostdir.Ticket
	work *work
	host *host

	seen        int // the host's version at its last look
	plan        placement.HostPlan
	isLaunching bool
	isGone      bool
	// collectingSince is when it began to show cards as collected.
	collectingSince time.Time
}

// submit takes a ticket on each of these hosts that could serve the work, if there are enough.
func (l *lab) submit(w *work, hosts []*host) {
	hosts = lists.Filter(hosts, func(h *host) bool { return placement.RoomWhenIdle(h.snapshot(l.now), w.spec, 1) > 0 })
	if len(hosts) == 0 || w.spansHosts() && len(hosts) < w.jobs {
		return
	}
	w.submitted = l.now
	l.waiting = append(l.waiting, w)
	for _, h := range hosts {
		t := &ticket{Ticket: placement.TicketOf(w.id, w.spec, 1), work: w, host: h}
		t.Slots = w.slots
		if w.isSweep() {
			t.Count = w.jobs
		}
		if w.spansHosts() {
			t.Submitted = l.now
		}
		w.tickets = append(w.tickets, t)
	}
	if len(hosts) > 1 {
		for i, t := range l.byProspect(w) {
			t.CollectsElsewhere = i >= w.jobs
		}
	}
	for _, t := range w.tickets {
		t.host.interruptTurns(t.Priority)
		t.host.tickets = append(t.host.tickets, t)
		l.restartAge(t)
	}
}

func (l *lab) restartAge(t *ticket) {
	t.Since, t.Collected = l.now, nil
	t.host.wake()
	since := t.Since
	l.after(overdueAfter, func() {
		if !t.isGone && t.Since.Equal(since) {
			t.host.wake()
		}
	})
}

// requeue puts a job that has yielded back in its host's queue. It goes on from its checkpoint.
func (l *lab) requeue(r *run) {
	w := r.work
	if w.isSweep() && w.jobs > 0 {
		w.jobs++
		w.tickets[0].Count++
		return
	}
	again := &work{id: w.id, spec: w.spec, style: onHost, length: r.ends.Sub(l.now), jobs: 1, slots: w.slots}
	if w.isSweep() {
		again.length = w.length
		*w = *again
		again = w
	}
	l.submit(again, []*host{r.host})
}

func (t *ticket) withdraw() {
	isThis := func(other *ticket) bool { return other == t }
	t.isGone = true
	t.host.tickets = slices.DeleteFunc(t.host.tickets, isThis)
	t.work.tickets = slices.DeleteFunc(t.work.tickets, isThis)
	t.host.wake()
}

func (l *lab) leave(w *work) {
	for len(w.tickets) > 0 {
		w.tickets[0].withdraw()
	}
	l.waiting = slices.DeleteFunc(l.waiting, func(other *work) bool { return other == w })
	if !w.isSweep() {
		l.tally.noteWait(w, l.now.Sub(w.submitted))
	}
}

// wanted returns how many jobs the ticket's holder would start now.
func (t *ticket) wanted() int {
	if t.Slots == 0 {
		return t.Count
	}
	room := t.Slots
	for _, r := range t.host.runs {
		if r.Batch == t.ID {
			room--
		}
	}
	return min(t.Count, room)
}

// poll is a waiter's look at its host's queue.
func (l *lab) poll(t *ticket) {
	w := t.work
	t.seen = t.host.version
	t.plan = placement.HostPlan{}
	if jobs := t.wanted(); jobs > 0 {
		t.plan = l.place(t.host, w.spec, placement.Policy{PerHost: jobs, Ticket: t.ID})
	}
	if w.style == queued && t.plan.Room > 0 {
		w.style = onHost
		for _, other := range slices.Clone(w.tickets) {
			if other != t {
				other.withdraw()
			}
		}
		t.CollectsElsewhere = false
	}
	switch {
	case w.style == onHost:
		l.admit(t)
	case t.isLaunching:
		l.admitLaunch(t)
	default:
		l.publish(t, nil)
	}
}

// publish shows what the last plan has collected. The low jobs that it names yield.
func (l *lab) publish(t *ticket, yield []string) {
	if !slices.Equal(t.Collected, t.plan.Collected) || !slices.Equal(t.Yield, yield) {
		if len(t.Collected) == 0 {
			t.collectingSince = l.now
		}
		t.Collected, t.Yield = t.plan.Collected, yield
		t.host.wake()
	}
	for _, r := range t.host.runs {
		if t.Priority > job.Low && r.Priority == job.Low && slices.Contains(yield, r.Job) {
			l.yield(r)
		}
	}
}

func (l *lab) admit(t *ticket) {
	w := t.work
	l.publish(t, t.plan.Yield)
	for _, given := range t.plan.Assignments[:t.plan.RoomNow] {
		length := w.length
		if w.isSweep() {
			length = l.between(length/2, length*3/2)
		}
		l.start(l.claim(w, t.host, given), length)
		w.jobs--
		t.Count--
	}
	switch {
	case w.jobs == 0:
		l.leave(w)
	case t.plan.RoomNow > 0:
		l.restartAge(t)
	}
}

// steerClients lets each client launch, or else pick anew where it collects. It reports whether one has done anything.
func (l *lab) steerClients() bool {
	for _, w := range l.waiting {
		if w.style != withClient || w.isLaunching {
			continue
		}
		room := 0
		for _, t := range w.tickets {
			room += t.plan.Room
		}
		if room >= w.jobs {
			l.launch(w)
			return true
		}
		hasNews := slices.ContainsFunc(w.tickets, func(t *ticket) bool { return t.host.version != t.host.checked })
		// A client does that every few seconds, and so not again and again within one instant.
		if hasNews && l.now.Sub(w.steeredAt) >= time.Second && l.shareOut(w) {
			return true
		}
	}
	return false
}

// shareOut is that of package launch, for one job a host. It reports whether a ticket has changed.
func (l *lab) shareOut(w *work) (hasChanged bool) {
	w.steeredAt = l.now
	collectors := lists.Filter(l.byProspect(w), func(t *ticket) bool { return t.plan.CouldCollect })
	if len(collectors) < w.jobs {
		collectors = nil
	} else {
		collectors = collectors[:w.jobs]
	}
	for _, t := range w.tickets {
		if isElsewhere := !slices.Contains(collectors, t); isElsewhere != t.CollectsElsewhere {
			t.CollectsElsewhere, hasChanged = isElsewhere, true
			t.host.wake()
		}
	}
	return hasChanged
}

func (l *lab) byProspect(w *work) []*ticket {
	for _, t := range w.tickets {
		if t.seen != t.host.version || t.Since.IsZero() {
			t.plan = l.place(t.host, w.spec, placement.Policy{PerHost: 1, Ticket: t.ID})
		}
	}
	return slices.SortedStableFunc(slices.Values(w.tickets), func(a, b *ticket) int {
		x, y := a.plan, b.plan
		return cmp.Or(
			lists.TrueFirst(x.Room > 0, y.Room > 0),
			lists.TrueFirst(x.CouldCollect, y.CouldCollect),
			cmp.Compare(len(y.Collected), len(x.Collected)),
			cmp.Compare(x.Place, y.Place),
			x.Expected.Compare(y.Expected),
		)
	})
}

// launch plans over all hosts, and asks those that were chosen to admit their job.
func (l *lab) launch(w *work) {
	var hosts []placement.Host
	for _, t := range w.tickets {
		hosts = append(hosts, placement.Host{Snapshot: t.host.snapshot(l.now)})
	}
	policy := placement.Policy{Strategy: placement.Best, Jobs: w.jobs, PerHost: 1, AllOrNone: true, Ticket: w.id}
	for i, plan := range placement.Place(hosts, w.spec, policy) {
		t := w.tickets[i]
		t.seen = -1
		if len(plan.Assignments) > 0 {
			w.isLaunching, t.isLaunching = true, true
		}
	}
}

// admitLaunch waits for low jobs to yield. If one host has no room after all, the others give their cards back.
func (l *lab) admitLaunch(t *ticket) {
	w := t.work
	switch {
	case t.plan.Room == 0:
		for _, r := range w.claimed {
			r.release()
		}
		w.claimed, w.isLaunching = nil, false
		for _, each := range w.tickets {
			each.isLaunching, each.seen = false, -1
		}
	case t.plan.RoomNow == 0:
		l.publish(t, t.plan.Yield)
	default:
		t.isLaunching = false
		w.claimed = append(w.claimed, l.claim(w, t.host, t.plan.Assignments[0]))
	}
	if len(w.claimed) == w.jobs {
		for _, r := range w.claimed {
			l.start(r, w.length)
		}
		l.leave(w)
	}
}
