// Package simulation drives placement.Place through weeks of a lab, as helpers and clients do, and checks the queue's promises.
// It needs no root and no host. For more labs than the one that CI runs:
//
//	go test ./test/simulation -seeds 200
package simulation

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fleet/fleet/internal/job"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seeds     = flag.Uint64("seeds", 1, "how many seeds to run")
)

func forEachSeed(t *testing.T, test func(t *testing.T, seed uint64)) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			test(t, seed)
		})
	}
}

func TestAMonthOfALab(t *testing.T) {
	forEachSeed(t, func(t *testing.T, seed uint64) {
		l := newLab(t, seed, labHosts())
		l.live(30*day, l.labHabits())
		l.tally.until = opening.Add(30 * day)
		l.runToTheEnd()
		t.Log(l.tally)
		if l.tally.yields == 0 || l.tally.turns == 0 || l.tally.busyShare() < 0.4 {
			t.Error("the lab was too quiet to prove anything")
		}
	})
}

// In a large lab, jobs of several hosts seldom meet. Here they do, on full hosts that each have their own idea of who is next.
func TestJobsOfSeveralHostsThatMeet(t *testing.T) {
	forEachSeed(t, func(t *testing.T, seed uint64) {
		l := newLab(t, seed, plainHosts(3))
		rush := func() {
			for _, h := range l.hosts {
				sweep := l.newWork("sweep", 2, time.Hour)
				sweep.spec.Batch, sweep.spec.Priority, sweep.jobs = sweep.id, oneOf(l, job.Low, job.Normal, job.Normal), 8
				l.submit(sweep, []*host{h})

				w := l.newWork("nodes", oneOf(l, 4, 6, 8), l.between(20*time.Minute, 2*time.Hour))
				w.spec.Person, w.style, w.jobs = sweep.spec.Person, withClient, oneOf(l, 2, 3)
				l.after(l.between(0, 20*time.Minute), func() { l.submit(w, l.hosts) })
			}
		}
		l.live(7*day, []habit{{16 * time.Hour, rush}, {8 * time.Hour, l.submitJob}})
		l.runToTheEnd()
	})
}

func TestEqualSweepsGetEqualShares(t *testing.T) {
	forEachSeed(t, func(t *testing.T, seed uint64) {
		l := newLab(t, seed, plainHosts(1))
		for i, user := range []string{"ann", "bob"} {
			w := l.newWork("sweep", 1, 10*time.Minute)
			w.spec.Person, w.spec.Batch, w.jobs = job.NewPerson(user, ""), w.id, 100
			l.after(time.Duration(i)*time.Minute, func() { l.submit(w, l.hosts) })
		}
		l.after(3*time.Hour, func() {
			ann, bob := l.tally.starts["ann"], l.tally.starts["bob"]
			if min(ann, bob)*100 < (ann+bob)*40 {
				t.Errorf("ann has had %d starts, and bob %d", ann, bob)
			}
		})
		l.runToTheEnd()
	})
}

// A tally tells what kind of month it was.
type tally struct {
	starts map[string]int             // by person
	waits  map[string][]time.Duration // by kind of job

	decisions, yields, outgrown, turns int

	until           time.Time // how long cards are counted
	busy, available time.Duration
}

func newTally() tally { return tally{starts: map[string]int{}, waits: map[string][]time.Duration{}} }

// pass counts the cards for a span in which nothing changes.
func (t *tally) pass(l *lab, span time.Duration) {
	if l.now.After(t.until) {
		return
	}
	for _, h := range l.hosts {
		for _, c := range h.cards {
			t.available += span
			if c.hasOutsider || len(c.runs) > 0 {
				t.busy += span
			}
		}
	}
}

func (t tally) busyShare() float64 { return t.busy.Hours() / t.available.Hours() }

func (t *tally) noteWait(w *work, wait time.Duration) {
	kind := "1 or 2 cards"
	switch {
	case w.spec.Priority == job.Low:
		kind = "low"
	case w.spansHosts():
		kind = "several hosts"
	case w.spec.Needs.GPUs > 2:
		kind = "3 to 8 cards"
	}
	t.waits[kind] = append(t.waits[kind], wait)
}

func (t tally) String() string {
	starts := 0
	for _, count := range t.starts {
		starts += count
	}
	lines := []string{fmt.Sprintf("%d people, %d starts, %d yields, %d outgrown, %d turns, %d decisions, cards %.0f %% busy",
		len(t.starts), starts, t.yields, t.outgrown, t.turns, t.decisions, 100*t.busyShare())}
	for kind, waits := range t.waits {
		slices.Sort(waits)
		median, worst := waits[len(waits)/2].Round(time.Minute), waits[len(waits)-1].Round(time.Minute)
		lines = append(lines, fmt.Sprintf("%s: %d jobs, median wait %s, worst %s", kind, len(waits), median, worst))
	}
	slices.Sort(lines[1:])
	return strings.Join(lines, "\n")
}
