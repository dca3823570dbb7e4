package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sort"
	"testing"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/hostrules"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/placement"
)

const (
	day = 24 * time.Hour
	gib = 1024

	// The contract's figures, which are not taken from the product on purpose.
	overdueAfter = time.Hour
	longRunning  = 12 * time.Hour
	grace        = time.Minute
)

var opening = time.Date(2026, time.March, 2, 0, 0, 0, 0, time.UTC)

// A lab is hosts, the work that waits for them, and a clock that jumps from event to event.
type lab struct {
	t      *testing.T
	random *rand.Rand
	now    time.Time
	events []event // the next one first

	hosts   []*host
	waiting []*work
	lastID  int
	tally   tally
}

type event struct {
	at     time.Time
	happen func()
}

// A host has the truth about its cards. Place sees only its snapshot.
type host struct {
	name    string
	rules   hostrules.Rules
	cards   []*card
	runs    []*run
	tickets []*ticket
	use     hostdir.Use
	// vainYields counts the yields since a job of a higher priority last started, or an outsider came.
	vainYields int

	// version counts what would wake a waiter, and checked is the one that the checks last saw.
	version, checked int
	// These are the parts of the snapshot, as long as no job or outsider comes or goes.
	gpus   []gpuprobe.GPU
	claims []hostdir.Claim
}

type card struct {
	index       int
	uuid        string
	memoryMiB   int
	isExclusive bool
	hasOutsider bool
	links       map[string]gpuprobe.Link
	runs        []*run
}

// A run is one job on one host.
type run struct {
	hostdir.Claim
	work     *work
	host     *host
	cards    []*card
	assigned job.Assignment
	usedMiB  int       // on each card, if it shares them
	ends     time.Time // zero until all hosts of its work have claimed cards
}

func newLab(t *testing.T, seed uint64, hosts []*host) *lab {
	return &lab{t: t, random: rand.New(rand.NewPCG(seed, 0)), now: opening, hosts: hosts, tally: newTally()}
}

// newHost returns a host with a card of each of these sizes.
func newHost(name string, sizesGiB ...int) *host {
	h := &host{name: name}
	for i, size := range sizesGiB {
		h.cards = append(h.cards, &card{index: i, uuid: fmt.Sprintf("GPU-%s-%d", name, i), memoryMiB: size * gib})
	}
	return h
}

func (l *lab) newID() string {
	l.lastID++
	return fmt.Sprintf("%012x", l.lastID)
}

func (l *lab) after(delay time.Duration, happen func()) {
	at := l.now.Add(delay)
	i := sort.Search(len(l.events), func(i int) bool { return l.events[i].at.After(at) })
	l.events = slices.Insert(l.events, i, event{at, happen})
}

// runToTheEnd returns when nothing is left to happen.
func (l *lab) runToTheEnd() {
	for len(l.events) > 0 {
		next := l.events[0]
		l.events = l.events[1:]
		if next.at.After(l.now) {
			l.tally.pass(l, next.at.Sub(l.now))
			l.now = next.at
		}
		next.happen()
		l.settle()
		l.check()
	}
	l.checkAllHaveStarted()
}

// settle lets waiters look at their queues, in any order, until none has news.
func (l *lab) settle() {
	const mostRounds = 200
	for range mostRounds {
		var woken []*ticket
		for _, h := range l.hosts {
			for _, t := range h.tickets {
				if t.seen != h.version {
					woken = append(woken, t)
				}
			}
		}
		if len(woken) == 0 && !l.steerClients() {
			return
		}
		l.random.Shuffle(len(woken), func(i, j int) { woken[i], woken[j] = woken[j], woken[i] })
		for _, t := range woken {
			if !t.isGone {
				l.poll(t)
			}
		}
	}
	l.fail("livelock: the tickets never come to rest", l.hosts...)
}

func (h *host) wake() { h.version++ }

func (h *host) noteCardsChanged() {
	h.gpus, h.claims = nil, nil
	h.wake()
}

// snapshot returns what a probe would see.
func (h *host) snapshot(now time.Time) gpuprobe.Snapshot {
	if h.gpus == nil {
		h.gpus = make([]gpuprobe.GPU, len(h.cards))
		for i, c := range h.cards {
			h.gpus[i] = c.probe()
		}
		h.claims = make([]hostdir.Claim, len(h.runs))
		for i, r := range h.runs {
			h.claims[i] = r.Claim
		}
	}
	queue := hostdir.Queue{Now: now, Claims: h.claims, Use: []hostdir.Use{h.use}, Rules: h.rules}
	queue.Tickets = make([]hostdir.Ticket, len(h.tickets))
	for i, t := range h.tickets {
		queue.Tickets[i] = t.Ticket
	}
	return gpuprobe.Snapshot{GPUs: h.gpus, Queue: queue}
}

func (c *card) probe() gpuprobe.GPU {
	gpu := gpuprobe.GPU{
		Index: c.index, UUID: c.uuid, State: gpuprobe.Free, MemoryTotalMiB: &c.memoryMiB, IsExclusive: c.isExclusive, HasOutsider: c.hasOutsider,
		Links: c.links,
	}
	for _, r := range c.runs {
		gpu.Tenants = append(gpu.Tenants, r.Job)
		if r.usedMiB > 0 {
			if gpu.MemoryByJob == nil {
				gpu.MemoryByJob = map[string]int{}
			}
			gpu.MemoryByJob[r.Job] = r.usedMiB
		}
	}
	if c.hasOutsider {
		gpu.Tenants = append(gpu.Tenants, "")
	}
	if len(gpu.Tenants) > 0 {
		gpu.State = gpuprobe.Busy
	}
	return gpu
}

func (l *lab) place(h *host, spec job.Spec, policy placement.Policy) placement.HostPlan {
	l.tally.decisions++
	return placement.Place([]placement.Host{{Snapshot: h.snapshot(l.now)}}, spec, policy)[0]
}

// claim puts a job on the cards that Place has given it.
func (l *lab) claim(w *work, h *host, given job.Assignment) *run {
	l.now = l.now.Add(time.Millisecond) // no two starts are at one instant
	spec := w.spec
	spec.Assigned = given
	r := &run{work: w, host: h, assigned: given, usedMiB: spec.Needs.ShareMiB * 4 / 5}
	r.Claim = hostdir.Claim{
		Job: l.newID(), Name: w.spec.NamePrefix, User: w.user(), GPUUUIDs: given.GPUUUIDs, Priority: spec.Priority, Since: l.now,
		ShareMiB: spec.Needs.ShareMiB, Batch: spec.Batch, IsHold: spec.IsHold, IsLasting: spec.IsLasting,
	}
	if limit := spec.TimeLimit(); limit > 0 {
		r.Until = l.now.Add(limit)
	}
	for _, index := range given.GPUs {
		r.cards = append(r.cards, h.cards[index])
	}
	l.checkClaim(r)
	for _, c := range r.cards {
		c.runs = append(c.runs, r)
	}
	h.runs = append(h.runs, r)
	h.noteCardsChanged()
	return r
}

func (l *lab) start(r *run, length time.Duration) {
	if !r.Until.IsZero() {
		length = min(length, r.Until.Sub(l.now))
	} else if length > longRunning {
		l.after(r.Since.Add(longRunning).Sub(l.now), r.host.wake)
	}
	r.ends = l.now.Add(length)
	l.after(length, func() { l.end(r) })
	if r.ShareMiB > 0 && l.random.IntN(10) == 0 {
		l.after(length/2, func() { l.grow(r) })
	}
	if r.Priority > job.Low {
		r.host.vainYields = 0
	}
	l.tally.starts[r.User]++
}

func (r *run) isAlive() bool { return slices.Contains(r.host.runs, r) }

func (r *run) release() {
	isThis := func(other *run) bool { return other == r }
	r.host.runs = slices.DeleteFunc(r.host.runs, isThis)
	for _, c := range r.cards {
		c.runs = slices.DeleteFunc(c.runs, isThis)
	}
	r.host.noteCardsChanged()
}

func (l *lab) end(r *run) {
	if !r.isAlive() {
		return
	}
	r.release()
	entry := hostdir.LedgerEntry{
		User: r.User, Priority: r.Priority, GPUs: len(r.cards), Fraction: r.assigned.Fraction, Started: r.Since, Ended: l.now,
	}
	if heldUntil := r.assigned.HeldUntil; heldUntil.After(r.Since) { // the hold has that time in its own entry
		entry.Started = heldUntil
	}
	r.host.use = r.host.use.With(entry)
}

// yield is what a low job's supervisor does.
func (l *lab) yield(r *run) {
	if !r.YieldsBy.IsZero() {
		return
	}
	l.tally.yields++
	l.checkYieldsServe(r.host)
	r.YieldsBy = l.now.Add(grace)
	r.host.noteCardsChanged()
	l.after(l.between(time.Second, grace), func() {
		if r.isAlive() {
			l.end(r)
			l.requeue(r)
		}
	})
}

// grow lets a sharing job take more than it has stated, as far as its cards have memory. Its supervisor then looks.
func (l *lab) grow(r *run) {
	if !r.isAlive() {
		return
	}
	more := r.ShareMiB
	for _, c := range r.cards {
		more = min(more, c.memoryMiB-c.usedMiB())
	}
	r.usedMiB += more
	r.host.noteCardsChanged()
	if placement.Outgrown(r.host.snapshot(l.now), r.Job) {
		l.tally.outgrown++
		l.end(r)
	}
}

func (c *card) usedMiB() (sum int) {
	for _, r := range c.runs {
		sum += r.usedMiB
	}
	return sum
}

// intrude starts the process of somebody who has never heard of fleet, and who has not looked whether the card is free.
func (l *lab) intrude(h *host, c *card, length time.Duration) {
	if c.hasOutsider {
		return
	}
	c.hasOutsider, h.vainYields = true, 0
	h.noteCardsChanged()
	for _, r := range c.runs {
		if r.Priority == job.Low {
			l.yield(r)
		}
	}
	l.after(length, func() {
		c.hasOutsider = false
		h.noteCardsChanged()
	})
}
