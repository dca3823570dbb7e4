package launch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/backend"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/lists"
	"github.com/fleet/fleet/internal/placement"
)

// A ticket is a launch's place in one host's queue. A goroutine renews it until it is closed or its host drops out.
type ticket struct {
	stop  context.CancelFunc
	ended chan struct{}

	mutex   sync.Mutex
	request protocol.WaitRequest
	outlook protocol.Outlook
}

func (t *ticket) isHeld() bool {
	if t == nil {
		return false
	}
	select {
	case <-t.ended:
		return false
	default:
		return true
	}
}

// latest returns the zero Outlook for a ticket that is not held.
func (t *ticket) latest() protocol.Outlook {
	if !t.isHeld() {
		return protocol.Outlook{}
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.outlook
}

func (t *ticket) close() {
	if t != nil {
		t.stop()
		<-t.ended
	}
}

func (t *ticket) change(request protocol.WaitRequest) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.request = request
}

// keep sends news a signal for each Outlook.
func (t *ticket) keep(ctx context.Context, held backend.Ticket, news chan<- struct{}) {
	defer close(t.ended)
	defer held.Close()
	for {
		t.mutex.Lock()
		request := t.request
		t.mutex.Unlock()
		outlook, err := held.Renew(ctx, request)
		if err != nil {
			return // the next probe tells what is wrong with the host
		}
		t.mutex.Lock()
		t.outlook = outlook
		t.mutex.Unlock()
		select {
		case news <- struct{}{}:
		default:
		}
	}
}

// couldServe reports whether the host would have room for a job if nobody else used it.
func (h *hostLaunch) couldServe() bool { return h.isOpen() && h.roomWhenIdle() > 0 }

// holdTickets gives the launch a ticket on each host that could serve it, and reports whether it has all of them.
func (p *pipeline) holdTickets(ctx context.Context) bool {
	for _, h := range p.hosts {
		if !h.couldServe() { // it would keep cards there that the launch never takes
			h.ticket.close()
		}
	}
	serving := p.where((*hostLaunch).couldServe)
	shares := p.shareOut(serving)
	members := make([]*hosts.Host, len(serving))
	for i, h := range serving {
		members[i] = h.Host
	}
	p.pool.ForEach(members, func(i int, _ *hosts.Host) error {
		h := serving[i]
		request := h.waitRequest(shares[h], len(shares))
		if h.ticket.isHeld() {
			h.ticket.change(request)
		} else if conn, err := h.Connect(ctx); err == nil {
			h.takeTicket(ctx, conn, request)
		}
		return nil
	})
	return !slices.ContainsFunc(p.where((*hostLaunch).mayProbe), func(h *hostLaunch) bool {
		return h.err != nil || h.plan.IsOverloaded || h.couldServe() && !h.ticket.isHeld()
	})
}

// takeTicket leaves the host without one if that fails. The launch then waits there as the youngest.
func (h *hostLaunch) takeTicket(ctx context.Context, conn hostconn.Host, request protocol.WaitRequest) {
	held, err := h.Backend.Wait(ctx, conn)
	if err != nil {
		return
	}
	ctx, stop := context.WithCancel(ctx)
	h.ticket = &ticket{stop: stop, ended: make(chan struct{}), request: request}
	h.KeepOpen = true
	go h.ticket.keep(ctx, held, h.pipeline.news)
}

func (p *pipeline) closeTickets() {
	for _, h := range p.hosts {
		h.ticket.close()
	}
}

// waitRequest returns the ticket for a host that is to collect cards for so many jobs, as one of so many hosts.
func (h *hostLaunch) waitRequest(jobs, collectors int) protocol.WaitRequest {
	p := h.pipeline
	spec := h.demand()
	spec.NamePrefix = cmp.Or(p.Spec.Name, h.namePrefix())
	t := placement.TicketOf(p.Policy.Ticket, spec, max(jobs, 1))
	t.Together, t.CollectsElsewhere = jobs > 1, jobs == 0
	if p.Policy.AllOrNone && p.Policy.Jobs > 1 && (collectors > 1 || jobs == 0) {
		t.Submitted = p.began
	}
	t.Blocked = h.snapshot.Overloaded(p.Policy.Limits)
	return protocol.WaitRequest{Ticket: t, Spec: spec, Waited: time.Since(p.began), Probe: h.ProbeOptions(p.Probe)}
}

// jobsNeeded is how many jobs must fit for the launch to start any.
func (p *pipeline) jobsNeeded() int {
	if p.Policy.AllOrNone {
		return p.Policy.Jobs
	}
	return 1
}

// shareOut returns for how many jobs each host is to collect cards: only as many hosts as are needed, or none.
func (p *pipeline) shareOut(serving []*hostLaunch) map[*hostLaunch]int {
	left := p.jobsNeeded()
	shares := map[*hostLaunch]int{}
	for _, h := range p.byProspect(serving) {
		jobs := min(left, h.roomWhenIdle())
		for jobs > 0 && !h.placeTogether(jobs).CouldCollect {
			jobs--
		}
		if jobs > 0 {
			shares[h] = jobs
			left -= jobs
		}
	}
	if left > 0 || p.Policy.NeedsFirstHost && shares[p.hosts[0]] == 0 {
		return nil
	}
	return shares
}

// byProspect returns the hosts in the order in which the jobs are likely to get cards there.
func (p *pipeline) byProspect(some []*hostLaunch) []*hostLaunch {
	plans := map[*hostLaunch]placement.HostPlan{}
	for _, h := range some {
		plans[h] = h.place(1)
	}
	return slices.SortedStableFunc(slices.Values(some), func(a, b *hostLaunch) int {
		x, y := plans[a], plans[b]
		return cmp.Or(
			lists.TrueFirst(p.Policy.NeedsFirstHost && a == p.hosts[0], p.Policy.NeedsFirstHost && b == p.hosts[0]),
			lists.TrueFirst(x.Room > 0, y.Room > 0),
			lists.TrueFirst(x.CouldCollect, y.CouldCollect),
			cmp.Compare(len(y.Collected), len(x.Collected)),
			cmp.Compare(x.Place, y.Place),
			x.Expected.Compare(y.Expected),
		)
	})
}

func (h *hostLaunch) placeTogether(jobs int) placement.HostPlan {
	policy := placement.Policy{PerHost: jobs, Together: true, Ticket: h.pipeline.Policy.Ticket}
	return placement.Place([]placement.Host{{Snapshot: h.snapshot}}, h.demand(), policy)[0]
}

// awaitTurn returns when the tickets tell that the jobs have room, or after longest. It reports false if ctx ends first.
func (p *pipeline) awaitTurn(ctx context.Context, longest time.Duration) bool {
	select {
	case <-p.news: // from before the round that has just failed
	default:
	}
	timeout := time.After(longest)
	for {
		p.tellWaiting()
		select {
		case <-ctx.Done():
			return false
		case <-timeout:
			return true
		case <-p.news:
		}
		room := 0
		for _, h := range p.hosts {
			room += h.ticket.latest().Room
		}
		if room >= p.jobsNeeded() {
			return true
		}
	}
}

func (p *pipeline) tellWaiting() {
	for _, h := range p.where((*hostLaunch).mayProbe) {
		reason := h.result().Error()
		place := h.plan.Place
		if outlook := h.ticket.latest(); outlook.Reason != "" {
			reason, place = outlook.Reason, outlook.Place
		}
		if place > 0 && h.couldServe() && h.plan.Room == 0 {
			reason += fmt.Sprintf("; number %d in the queue", place)
		}
		h.Step("wait", reason)
	}
}

// demand returns what of the jobs decides about cards. Names and ports are each host's own matter, once it is chosen.
func (h *hostLaunch) demand() job.Spec {
	spec := h.pipeline.Spec
	demand := job.Spec{Person: h.person(), Needs: spec.Needs, Timeout: spec.Timeout, Priority: spec.Priority, IsHold: spec.IsHold}
	if h.needsDocker() {
		demand.Runtime = job.RuntimeDocker
	}
	return demand
}

func (h *hostLaunch) roomWhenIdle() int {
	return placement.RoomWhenIdle(h.snapshot, h.demand(), h.pipeline.Policy.PerHost)
}
