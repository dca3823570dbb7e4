package simulation

import (
	"fmt"
	"slices"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/job"
)

const people = 20

// labHosts returns 64 cards. Four of the hosts have something of their own.
func labHosts() []*host {
	hosts := plainHosts(7)
	hosts[0].rules.MaxGPUsPerUser = 4
	hosts[1].rules.MaxTime = 10 * time.Hour
	for _, c := range hosts[2].cards {
		c.isExclusive = true
	}
	return append(hosts, newHost("mixed", 24, 24, 24, 24, 24, 24, 80, 80))
}

func plainHosts(count int) (hosts []*host) {
	for i := range count {
		hosts = append(hosts, newHost(fmt.Sprint("gpu", i), slices.Repeat([]int{40}, 8)...))
	}
	for i := 1; i < count; i += 2 {
		hosts[i].bridge()
	}
	return hosts
}

// bridge links each card to the one that is two slots away.
func (h *host) bridge() {
	for i, c := range h.cards {
		c.links = map[string]gpuprobe.Link{h.cards[i^2].uuid: {Name: "NV4", Rank: 9, IsDirect: true}}
	}
}

// A habit is something that happens so often, on average.
type habit struct {
	every  time.Duration
	happen func()
}

func (l *lab) labHabits() []habit {
	return []habit{
		{70 * time.Minute, l.submitJob},
		{14 * time.Hour, l.submitSweep},
		{30 * time.Hour, l.submitSpanning},
		{24 * time.Hour, l.submitNotebook},
		{48 * time.Hour, l.submitHold},
		{12 * time.Hour, l.admitOutsider},
	}
}

// live schedules the habits for so long.
func (l *lab) live(span time.Duration, habits []habit) {
	for _, h := range habits {
		for at := l.pause(h.every); at < span; at += l.pause(h.every) {
			l.after(at, h.happen)
		}
	}
}

func (l *lab) pause(mean time.Duration) time.Duration {
	return time.Duration(l.random.ExpFloat64() * float64(mean))
}

func (l *lab) between(least, most time.Duration) time.Duration {
	return least + time.Duration(l.random.Int64N(int64(most-least)+1))
}

func oneOf[T any](l *lab, choices ...T) T { return choices[l.random.IntN(len(choices))] }

func (l *lab) onceIn(times int) bool { return l.random.IntN(times) == 0 }

func (l *lab) someHosts(count int) (some []*host) {
	for _, i := range l.random.Perm(len(l.hosts))[:min(count, len(l.hosts))] {
		some = append(some, l.hosts[i])
	}
	return some
}

func (l *lab) newWork(kind string, gpus int, length time.Duration) *work {
	// A few people do most of the work.
	user := fmt.Sprint("user", min(l.random.IntN(people), l.random.IntN(2*people)))
	spec := job.Spec{NamePrefix: kind, Person: job.NewPerson(user, ""), Needs: job.Needs{GPUs: gpus}}
	return &work{id: l.newID(), spec: spec, length: length, jobs: 1}
}

// maybeLimit gives half of the jobs a time-out, which a few of them reach.
func (l *lab) maybeLimit(w *work) {
	if l.onceIn(2) {
		w.spec.Timeout = l.between(w.length*9/10, 2*w.length)
	}
}

func (l *lab) submitJob() {
	length := oneOf(l, 10*time.Minute, 30*time.Minute, 2*time.Hour, 5*time.Hour, 8*time.Hour, 8*time.Hour)
	if l.onceIn(30) {
		length = day
	}
	w := l.newWork("job", oneOf(l, 1, 1, 1, 1, 1, 2, 2, 2, 3, 4, 4, 6, 8), l.between(length/2, length*3/2))
	w.spec.Priority = oneOf(l, job.Low, job.High, job.Normal, job.Normal, job.Normal, job.Normal, job.Normal, job.Normal)
	w.style = oneOf(l, queued, withClient)
	l.maybeLimit(w)
	hosts := l.someHosts(1 + l.random.IntN(3))
	needs := &w.spec.Needs
	switch {
	case needs.GPUs <= 2 && l.onceIn(5):
		needs.ShareMiB = oneOf(l, 4, 10, 18, 30) * gib
	case needs.GPUs <= 2 && l.onceIn(15):
		needs.MemoryMiB, hosts = 80*gib, l.hosts
	case needs.GPUs == 1 && l.onceIn(15):
		needs.Indexes = []int{l.random.IntN(8)}
	}
	l.submit(w, hosts)
}

// submitSweep deals a batch's tasks to a few hosts.
func (l *lab) submitSweep() {
	first := l.newWork("sweep", oneOf(l, 1, 1, 1, 2, 2, 4), l.between(3*time.Hour, 9*time.Hour))
	first.spec.Batch = first.id
	first.spec.Priority = oneOf(l, job.Low, job.Normal)
	first.slots = oneOf(l, 0, 0, 2, 5)
	first.jobs = 8 + l.random.IntN(24)
	l.maybeLimit(first)
	switch l.random.IntN(5) {
	case 0:
		first.spec.Needs.PerGPU = 2
	case 1:
		first.spec.Needs.ShareMiB = oneOf(l, 10, 18) * gib
	}
	for _, h := range l.someHosts(1 + l.random.IntN(4)) {
		part := *first
		l.submit(&part, []*host{h})
	}
}

func (l *lab) submitSpanning() {
	w := l.newWork("nodes", oneOf(l, 2, 4, 4, 8), l.between(time.Hour, 6*time.Hour))
	w.style, w.jobs = withClient, oneOf(l, 2, 2, 3)
	w.spec.Priority = oneOf(l, job.High, job.Normal, job.Normal, job.Normal, job.Normal, job.Normal)
	l.maybeLimit(w)
	l.submit(w, l.someHosts(w.jobs+l.random.IntN(3)))
}

// submitNotebook is also a shell, which may have a time-out.
func (l *lab) submitNotebook() {
	w := l.newWork("notebook", 1, l.between(time.Hour, day))
	w.style, w.spec.IsLasting = withClient, true
	w.spec.Needs.ShareMiB = oneOf(l, 0, 0, 6*gib)
	w.spec.Timeout = oneOf(l, 0, 0, 30*time.Minute)
	l.submit(w, l.someHosts(2))
}

// submitHold keeps cards, and its owner then starts some jobs on that host.
func (l *lab) submitHold() {
	hold := l.newWork("hold", oneOf(l, 1, 2, 4), l.between(2*time.Hour, 8*time.Hour))
	hold.style, hold.spec.IsHold, hold.spec.Timeout = withClient, true, hold.length
	hosts := l.someHosts(1)
	l.submit(hold, hosts)
	for range 3 {
		l.after(l.between(0, hold.length), func() {
			w := l.newWork("job", oneOf(l, 1, 2), l.between(10*time.Minute, 2*time.Hour))
			w.spec.Person = hold.spec.Person
			l.submit(w, hosts)
		})
	}
}

func (l *lab) admitOutsider() {
	h := oneOf(l, l.hosts...)
	l.intrude(h, oneOf(l, h.cards...), l.between(10*time.Minute, 8*time.Hour))
}
