//go:build linux

package admit

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/helper/sharedfile"
	"github.com/fleet/fleet/internal/helper/ticket"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/hostrules"
	"github.com/fleet/fleet/internal/placement"
)

const (
	// PollInterval is how often a Waiter is to be asked for news.
	PollInterval = 100 * time.Millisecond
	// rereadInterval is how soon it notices a holder that was killed, which leaves its file behind.
	rereadInterval = 2 * time.Second

	// Only a probe tells that an outsider has gone. One is due at these intervals if that could let the jobs start:
	// soon after a claim has gone, since a driver takes a moment to free a card, and then ever more seldom.
	soonestProbe = 250 * time.Millisecond
	hopefulProbe = 8 * time.Second
	routineProbe = time.Minute
)

// A Waiter holds a ticket. It follows claims and tickets by their files, and probes only when its turn may have come.
type Waiter struct {
	dirs   hostdir.Dirs
	shell  gpuprobe.Shell
	holder *ticket.Holder
	watch  sharedfile.Watch

	since            time.Time
	collected, yield []string

	seen      *gpuprobe.Snapshot // by the last probe; nil if that has failed
	probedAt  time.Time
	claimsAt  time.Time // when the claims last changed
	claims    []hostdir.Claim
	nextProbe time.Time
	readAt    time.Time
}

// NewWaiter returns a Waiter for jobs that have waited since then. shell is ThisHost, but in tests.
func NewWaiter(dirs hostdir.Dirs, shell gpuprobe.Shell, since time.Time) *Waiter {
	w := &Waiter{dirs: dirs, shell: shell, holder: ticket.NewHolder(dirs), since: since}
	w.watch.Paths = append(dirs.ClaimDirs(), dirs.Tickets(), hostrules.Path)
	return w
}

// HasNews reports whether it is time to call Admit, Look or Block again.
func (w *Waiter) HasNews() bool {
	isProbeDue := w.seen != nil && time.Now().After(w.nextProbe)
	return w.watch.HasChanged() || isProbeDue || time.Since(w.readAt) >= rereadInterval
}

// Leave gives the ticket up. The next one is the youngest.
func (w *Waiter) Leave() {
	w.holder.Withdraw()
	w.since, w.collected, w.yield = time.Time{}, nil, nil
	w.readAt, w.nextProbe = time.Now(), time.Now().Add(routineProbe)
}

// Since returns when the ticket began to wait, for Resume.
func (w *Waiter) Since() time.Time { return w.since }

// Resume gives their age back to jobs that were admitted, and could not use their cards.
func (w *Waiter) Resume(since time.Time) { w.since = since }

// Block shows that the jobs wait for something else than cards. They keep their age, and are in nobody's way.
func (w *Waiter) Block(request Request, reason string) {
	const longest = 400
	request.Ticket.Blocked = strings.ToValidUTF8(reason[:min(len(reason), longest)], "")
	w.Stay(request)
}

// Stay keeps the ticket of a batch whose slots are all taken. It counts as soon as one of its tasks has ended.
func (w *Waiter) Stay(request Request) {
	w.collected, w.yield = nil, nil
	w.readAt, w.nextProbe = time.Now(), time.Now().Add(routineProbe)
	w.publish(w.ticketOf(request))
}

func (w *Waiter) ticketOf(request Request) hostdir.Ticket {
	if w.since.IsZero() {
		w.since = time.Now()
	}
	t := request.Ticket
	t.Since, t.Collected, t.Yield = w.since, w.collected, w.yield
	t.Needs.Indexes = w.allowedOf(t.Needs.Indexes, request.Probe.AllowGPUs)
	return t
}

// allowedOf adds the user's own allow_gpus to a ticket's cards, or colleagues would keep it a card that it never takes. nil stands for all.
func (w *Waiter) allowedOf(indexes, allowed []int) []int {
	if allowed == nil {
		return indexes
	}
	if w.seen != nil { // which knows the slices of each GPU
		both := []int{}
		for _, gpu := range w.seen.GPUs {
			if len(gpu.Slices) == 0 && gpu.IsAmong(indexes) && gpu.IsAmong(allowed) {
				both = append(both, gpu.Index)
			}
		}
		return both
	}
	return slices.DeleteFunc(slices.Clone(allowed), func(index int) bool { return indexes != nil && !slices.Contains(indexes, index) })
}

func (w *Waiter) publish(t hostdir.Ticket) {
	_ = w.holder.Show(t) // on a full disk the jobs wait without one, as the youngest
}

// Look keeps the ticket up to date, and tells how the jobs stand. It claims nothing, and asks no job to yield.
func (w *Waiter) Look(ctx context.Context, request Request) (placement.HostPlan, error) {
	plan, _, err := w.estimate(ctx, request)
	if err != nil {
		w.Block(request, err.Error())
		return plan, err
	}
	w.collected = plan.Collected
	w.publish(w.ticketOf(request))
	return plan, nil
}

// Overload blocks the ticket if the host is past limits, and says how; else "".
// That takes a probe, so it looks only when cards are at hand.
func (w *Waiter) Overload(ctx context.Context, request Request, limits gpuprobe.Limits) string {
	if !limits.AreSet() {
		return ""
	}
	if plan, _, err := w.estimate(ctx, request); err != nil || plan.Room == 0 {
		return ""
	}
	snapshot, _ := gpuprobe.Probe(ctx, w.shell, request.Probe) // one that fails has no load, and Admit tells why
	overload := snapshot.Overloaded(limits)
	if overload != "" {
		w.Block(request, overload)
	}
	return overload
}

// Admit is the function Admit for jobs that hold a ticket. While their turn has not come, it fails with protocol.NoRoom.
func (w *Waiter) Admit(ctx context.Context, request Request) (Admission, error) {
	if w.seen != nil && !request.needsNothing() {
		plan, snapshot, err := w.estimate(ctx, request)
		if err != nil {
			w.Block(request, err.Error())
			return Admission{}, protocol.Fail(protocol.HostFault, err)
		}
		if _, err := toClaim(plan, request); protocol.KindOf(err) == protocol.NoRoom && isSubset(plan.Yield, w.yield) {
			w.collected, w.yield = plan.Collected, plan.Yield
			w.publish(w.ticketOf(request))
			return Admission{Snapshot: snapshot, Plan: plan}, err
		}
	}
	w.readAt = time.Now()
	w.publish(w.ticketOf(request))
	admission, err := Admit(ctx, w.dirs, w.shell, request)
	w.note(request, admission, err)
	return admission, err
}

func isSubset(some, all []string) bool {
	return !slices.ContainsFunc(some, func(id string) bool { return !slices.Contains(all, id) })
}

// note brings the ticket up to date after an admission.
func (w *Waiter) note(request Request, admission Admission, err error) {
	kind := protocol.KindOf(err)
	if kind == protocol.Locked {
		return
	}
	if err != nil && kind != protocol.NoRoom {
		w.seen = nil
		w.Block(request, err.Error())
		return
	}
	w.seen, w.probedAt = &admission.Snapshot, time.Now()
	w.nextProbe = w.probedAt.Add(soonestProbe)
	w.collected, w.yield = admission.Plan.Collected, admission.Plan.Yield
	if started := len(admission.Jobs); started > 0 {
		w.since, w.collected = time.Now(), nil
		request.Ticket.Count -= started
	}
	if request.Ticket.Count < 1 {
		w.Leave()
		return
	}
	w.publish(w.ticketOf(request))
}

// estimate plans with today's claims and tickets, and with the last probe unless a new one is due.
func (w *Waiter) estimate(ctx context.Context, request Request) (placement.HostPlan, gpuprobe.Snapshot, error) {
	queue := w.read(request)
	if w.seen == nil || time.Since(w.probedAt) >= w.probeInterval(request, queue) || !reflect.DeepEqual(queue.Rules, w.seen.Queue.Rules) {
		snapshot, err := probe(ctx, w.dirs, w.shell, request, false)
		if err != nil {
			w.seen = nil
			return placement.HostPlan{}, snapshot, err
		}
		snapshot.Queue.Rules = queue.Rules
		w.seen, w.probedAt = &snapshot, time.Now()
		queue = w.read(request)
	}
	w.nextProbe = w.probedAt.Add(w.probeInterval(request, queue))
	snapshot := w.seen.WithQueue(queue)
	snapshot.Names, snapshot.Ports = nil, nil // these go with the jobs that have ended
	return place(snapshot, request), snapshot, nil
}

// read returns the queue with the ticket as it is about to be published.
func (w *Waiter) read(request Request) hostdir.Queue {
	w.readAt = time.Now()
	queue := readQueue(w.dirs)
	own := w.ticketOf(request)
	queue.Tickets = append(slices.DeleteFunc(queue.Tickets, func(t hostdir.Ticket) bool { return t.ID == own.ID }), own)
	if !slices.EqualFunc(queue.Claims, w.claims, func(a, b hostdir.Claim) bool { return a.Job == b.Job }) {
		w.claims, w.claimsAt = queue.Claims, time.Now()
	}
	return queue
}

// probeInterval is short if the jobs' turn may hang on what only a probe can tell.
func (w *Waiter) probeInterval(request Request, queue hostdir.Queue) time.Duration {
	likely := w.seen.WithQueue(queue)
	likely.Names, likely.Ports = nil, nil
	now, atBest := place(likely, request), place(likely.WithoutOutsiders(), request)
	if atBest.RoomNow > now.RoomNow || atBest.Room > now.Room || len(atBest.Collected) > len(now.Collected) {
		return min(max(w.probedAt.Sub(w.claimsAt), soonestProbe), hopefulProbe)
	}
	// A ticket that keeps cards stops doing so when an outsider comes.
	if slices.ContainsFunc(likely.GPUs, func(gpu gpuprobe.GPU) bool { return gpu.State == gpuprobe.Free }) {
		return hopefulProbe
	}
	return routineProbe
}
