package placement

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/hostrules"
	"github.com/fleet/fleet/internal/job"
)

func TestTheOrderOfTheQueue(t *testing.T) {
	const week = 7 * 24 * hour
	annThenBob := []waiting{{name: "ann", waited: 9 * minute}, {name: "bob", waited: minute}}
	checkScenes(t, []sceneCase{
		{"high goes before normal before low", scene{cards: 2, waiting: []waiting{
			{name: "ann", priority: job.Low, waited: 5 * hour}, {name: "bob", waited: 2 * hour}, {name: "cat", priority: job.High},
		}}, "bob gets 1; cat gets 0"},
		{"who holds fewer cards, though they have used more", scene{
			cards: 2, running: []running{{name: "ann1", on: on(0)}}, waiting: annThenBob, use: []hostdir.Use{used("bob", job.Normal, week, 0)},
		}, "bob gets 1"},
		{"a low job is not held against other work", scene{
			cards: 2, running: []running{{name: "ann1", on: on(0), priority: job.Low}}, waiting: annThenBob,
			use: []hostdir.Use{used("bob", job.Normal, hour, 0)},
		}, "ann gets 1; bob gets 0 after ann1"},
		{"but against low work", scene{
			cards: 2, running: []running{{name: "ann1", on: on(0), priority: job.Low}}, use: []hostdir.Use{used("bob", job.Normal, hour, 0)},
			waiting: []waiting{{name: "ann", priority: job.Low, waited: minute}, {name: "bob", priority: job.Low}},
		}, "bob gets 1"},
		{"a share is less than a card", scene{
			cards: 3, running: []running{{name: "ann1", on: on(0)}, {name: "bob1", on: on(1), share: 4, ran: hour}}, waiting: annThenBob,
		}, "bob gets 2"},
		{"who has used less", scene{cards: 1, waiting: annThenBob, use: []hostdir.Use{used("ann", job.Normal, hour, 0)}}, "bob gets 0"},
		{"use halves in a week", scene{
			cards: 1, waiting: annThenBob, use: []hostdir.Use{used("ann", job.Normal, hour, 0), used("bob", job.Normal, 119*minute, week)},
		}, "bob gets 0"},
		{"and no faster", scene{
			cards: 1, waiting: annThenBob, use: []hostdir.Use{used("ann", job.Normal, hour, 0), used("bob", job.Normal, 121*minute, week)},
		}, "ann gets 0"},
		{"high counts double", scene{
			cards: 1, waiting: annThenBob, use: []hostdir.Use{used("ann", job.High, hour, 0), used("bob", job.Normal, 119*minute, 0)},
		}, "bob gets 0"},
		{"the ledgers of all logins add up", scene{cards: 1, waiting: annThenBob, use: []hostdir.Use{
			used("ann", job.Normal, hour, 0), used("ann", job.Normal, hour, 0), used("bob", job.Normal, 90*minute, 0),
		}}, "bob gets 0"},
		{"a job that still runs is use too", scene{
			cards: 3, running: []running{{name: "ann1", on: on(0), ran: 5 * hour}, {name: "bob1", on: on(1)}}, waiting: annThenBob,
			use: []hostdir.Use{used("bob", job.Normal, 4*hour, 0)},
		}, "bob gets 2"},
		{"the older ticket", scene{cards: 1, waiting: annThenBob}, "ann gets 0"},
		{"an hour's wait overrides cards held and use", scene{
			cards: 2, running: []running{{name: "ann1", on: on(0)}}, use: []hostdir.Use{used("ann", job.Normal, week, 0)},
			waiting: []waiting{{name: "ann", waited: hour}, {name: "bob", waited: 59 * minute}},
		}, "ann gets 1"},
		{"of two that have waited an hour, the older", scene{
			cards: 2, running: []running{{name: "bob1", on: on(0)}},
			waiting: []waiting{{name: "ann", waited: 2 * hour}, {name: "bob", waited: 3 * hour}},
		}, "bob gets 1"},
		{"a batch's age restarts with each task", scene{cards: 5, waiting: []waiting{
			{name: "ann", count: 100, waited: 3 * hour}, {name: "bob", count: 100, waited: minute},
		}}, "ann gets 0 2 4; bob gets 1 3"},
		{"a ticket that waits for something else does not count", scene{cards: 1, waiting: []waiting{
			{name: "ann", waited: 2 * hour, blocked: "paused", collected: on(0)}, {name: "bob"},
		}}, "bob gets 0"},
		{"nor does a batch beyond its slots", scene{
			cards: 4, running: []running{{name: "ann1", on: on(0), batch: "ann"}},
			waiting: []waiting{{name: "ann", count: 9, slots: 2, priority: job.High}, {name: "bob", count: 9}},
		}, "bob gets 2 3"},
		{"a ticket for other cards is in nobody's way", scene{
			cards: 2, running: []running{{name: "cat", on: on(0)}}, waiting: []waiting{{name: "ann", only: on(0), waited: hour}, {name: "bob"}},
		}, "bob gets 1"},
	})
}

func TestAPlainRunIsTheYoungest(t *testing.T) {
	s := scene{cards: 1, waiting: []waiting{{name: "bob"}}}
	plan := planOf(s.snapshot(), waiting{name: "ann"})
	if plan.Room != 0 || plan.Place != 2 || plan.Shortfall != "no free GPU but those kept for bob of bob, which is ahead in the queue" {
		t.Errorf("behind a ticket: %+v", plan)
	}
	s.use = []hostdir.Use{used("bob", job.Normal, hour, 0)}
	if plan := planOf(s.snapshot(), waiting{name: "ann"}); plan.Room != 1 {
		t.Errorf("with less use: %+v", plan)
	}
}

func TestCollecting(t *testing.T) {
	pairThenOne := []waiting{{name: "ann", gpus: 2, waited: 9 * minute}, {name: "bob"}}
	behind := func(r running) scene {
		r.name, r.on = "cat", on(0)
		return scene{cards: 2, running: []running{r}, waiting: pairThenOne}
	}
	busy := []running{{name: "cat", on: on(0)}}
	checkScenes(t, []sceneCase{
		{"the first ticket keeps what comes free", behind(running{}), "ann keeps 1"},
		{"a job that has run for less than 12 h is waited for", behind(running{ran: 12*hour - minute}), "ann keeps 1"},
		{"not one that has run for 12 h", behind(running{ran: 12 * hour}), "bob gets 1"},
		{"unless it has a time-out", behind(running{ran: 40 * hour, left: 9 * hour}), "ann keeps 1"},
		{"which it has not long outlived", behind(running{ran: hour, left: -10 * minute}), "bob gets 1"},
		{"not a rollout, a notebook or a shell", behind(running{isLasting: true}), "bob gets 1"},
		{"not even with a time-out", behind(running{isLasting: true, left: hour}), "bob gets 1"},
		{"not an outsider", scene{cards: 2, outsiders: on(0), waiting: pairThenOne}, "bob gets 1"},
		{"nor one beside a job", scene{cards: 2, running: busy, outsiders: on(0), waiting: pairThenOne}, "bob gets 1"},
		{"an outsider on a card that it can do without", scene{cards: 3, running: busy, outsiders: on(1), waiting: pairThenOne}, "ann keeps 2"},
		{"not for more cards than there are", scene{cards: 1, waiting: pairThenOne}, "bob gets 0"},
		{"it keeps them from an equal who would now be first", scene{cards: 2, running: []running{{name: "ann1", on: on(0)}}, waiting: []waiting{
			{name: "ann", gpus: 2, collected: on(1)}, {name: "bob", waited: 2 * hour},
		}}, "ann keeps 1"},
		{"but not from a higher priority", scene{cards: 2, running: busy, waiting: []waiting{
			{name: "ann", gpus: 2, collected: on(1), waited: 2 * hour}, {name: "bob", priority: job.High},
		}}, "bob gets 1"},
		{"only the first collects", scene{cards: 4, running: []running{{name: "cat", on: on(0, 1)}}, waiting: []waiting{
			{name: "ann", gpus: 3, waited: minute}, {name: "bob", gpus: 3},
		}}, "ann keeps 2,3"},
		{"the next collects if the first cannot", scene{cards: 3, running: busy, outsiders: on(1), waiting: []waiting{
			{name: "ann", gpus: 3, waited: minute}, {name: "bob", gpus: 2},
		}}, "bob keeps 2"},
		{"the second shows nothing as collected before the first has started, or it would pass it", scene{cards: 4, waiting: []waiting{
			{name: "ann", waited: 3 * hour}, {name: "bob", gpus: 4, waited: 2 * hour}, {name: "cat"},
		}}, "ann gets 0"},
		{"nor while the first waits for a card of its own", scene{cards: 3, running: []running{{name: "dan", on: on(0, 1)}}, waiting: []waiting{
			{name: "ann", only: on(0), waited: 3 * hour}, {name: "bob", gpus: 2, waited: 2 * hour}, {name: "cat"},
		}}, ""},
		{"not where another host collects for it", scene{cards: 2, running: busy, waiting: []waiting{
			{name: "ann", gpus: 2, elsewhere: true, waited: 9 * minute}, {name: "bob"},
		}}, "bob gets 1"},
		{"until it has waited an hour for that one", scene{cards: 2, running: busy, waiting: []waiting{
			{name: "ann", gpus: 2, elsewhere: true, waited: hour}, {name: "bob"},
		}}, "ann keeps 1"},
		{"jobs that start together collect for all", scene{cards: 3, running: busy, waiting: []waiting{
			{name: "ann", count: 3, together: true, waited: minute}, {name: "bob"},
		}}, "ann keeps 1,2"},
		{"but not if they could never fit", scene{cards: 3, outsiders: on(0), waiting: []waiting{
			{name: "ann", count: 3, share: 30, together: true, waited: minute}, {name: "bob"},
		}}, "bob gets 1"},
	})
}

func TestAClaimOfAFleetWithNoQueueIsNotWaitedFor(t *testing.T) {
	s := scene{cards: 2, running: []running{{name: "cat", on: on(0), left: hour}}}
	snapshot := s.snapshot()
	if plan := planOf(snapshot, waiting{name: "ann", gpus: 2}); !plan.CouldCollect || !plan.Expected.Equal(noon.Add(hour)) {
		t.Errorf("behind a job with a time-out: %+v", plan)
	}
	snapshot.Queue.Claims[0].Since = time.Time{}
	if plan := planOf(snapshot, waiting{name: "ann", gpus: 2}); plan.CouldCollect || plan.Collected != nil {
		t.Errorf("behind an old claim: %+v", plan)
	}
}

func TestWorkThatSpansHosts(t *testing.T) {
	busy := []running{{name: "cat", on: on(0)}}
	checkScenes(t, []sceneCase{
		{"it keeps what it needs here, and no more", scene{cards: 3, waiting: []waiting{
			{name: "ann", gpus: 2, submitted: minute, waited: minute}, {name: "bob", count: 3},
		}}, "ann gets 0,1; bob gets 2"},
		{"the first submitted goes first, whatever this host thinks of its owner", scene{
			cards: 2, use: []hostdir.Use{used("ann", job.Normal, hour, 0)},
			waiting: []waiting{{name: "ann", gpus: 2, submitted: 9 * minute}, {name: "bob", gpus: 2, submitted: minute, waited: minute}},
		}, "ann gets 0,1"},
		{"even if the other has collected", scene{cards: 2, running: busy, waiting: []waiting{
			{name: "ann", gpus: 2, submitted: 9 * minute}, {name: "bob", gpus: 2, submitted: minute, collected: on(1)},
		}}, "ann keeps 1"},
		{"priority comes before that", scene{cards: 2, waiting: []waiting{
			{name: "ann", gpus: 2, submitted: 9 * minute}, {name: "bob", gpus: 2, submitted: minute, priority: job.High},
		}}, "bob gets 0,1"},
		{"one that cannot collect here costs the next nothing", scene{cards: 3, running: busy, outsiders: on(2), waiting: []waiting{
			{name: "ann", gpus: 3, submitted: 9 * minute}, {name: "bob", gpus: 2, submitted: minute, collected: on(1)}, {name: "dan", waited: minute},
		}}, "bob keeps 1"},
		{"it never collects on more hosts than its client has chosen", scene{cards: 2, running: busy, waiting: []waiting{
			{name: "ann", gpus: 2, submitted: 9 * hour, waited: 9 * hour, elsewhere: true}, {name: "bob"},
		}}, "bob gets 1"},
		{"low jobs use its cards while it waits for the other hosts", scene{cards: 1, waiting: []waiting{
			{name: "ann", submitted: minute}, {name: "bob", priority: job.Low},
		}}, "ann gets 0; bob gets 0"},
		{"it does not take the card that a low job has left for a later ticket", scene{
			cards: 2, running: []running{{name: "cat", on: on(0), priority: job.Low}},
			waiting: []waiting{{name: "ann", submitted: hour, waited: hour, collected: on(0)}, {name: "bob"}},
		}, "ann gets 1; bob gets 1"},
		{"but not once it is starting", scene{cards: 2, running: []running{{name: "bob1", on: on(0), priority: job.Low, yieldsIn: minute}},
			waiting: []waiting{{name: "ann", gpus: 2, submitted: minute, yield: []string{"bob1"}}, {name: "bob", priority: job.Low}},
		}, "ann gets 0,1 after bob1"},
	})
}

func TestBackfill(t *testing.T) {
	gapBehind := func(r running, w waiting) scene {
		r.name, r.on, w.name = "cat", on(0), "bob"
		return scene{cards: 2, running: []running{r}, waiting: []waiting{{name: "ann", gpus: 2, collected: on(1)}, w}}
	}
	twoHours := running{left: 2 * hour}
	checkScenes(t, []sceneCase{
		{"a time-out that fits", gapBehind(twoHours, waiting{timeout: 2 * hour}), "ann keeps 1; bob gets 1"},
		{"one that does not", gapBehind(twoHours, waiting{timeout: 2*hour + minute}), "ann keeps 1"},
		{"none", gapBehind(twoHours, waiting{}), "ann keeps 1"},
		{"a low job", gapBehind(twoHours, waiting{priority: job.Low}), "ann keeps 1; bob gets 1"},
		{"a job with no time-out is taken to run as long again", gapBehind(running{ran: 20 * minute}, waiting{timeout: 20 * minute}),
			"ann keeps 1; bob gets 1"},
		{"and no longer", gapBehind(running{ran: 20 * minute}, waiting{timeout: 21 * minute}), "ann keeps 1"},
		{"nor for more than an hour", gapBehind(running{ran: 9 * hour}, waiting{timeout: 61 * minute}), "ann keeps 1"},
		{"a low job would not yield to a low collector", scene{cards: 2, running: []running{{name: "cat", on: on(0)}}, waiting: []waiting{
			{name: "ann", gpus: 2, priority: job.Low, waited: minute}, {name: "bob", priority: job.Low},
		}}, "ann keeps 1"},
		{"a card with a job in its gap stays collected, even if that is a shell", scene{
			cards: 3, running: []running{{name: "cat", on: on(0), left: 2 * hour}, {name: "dan", on: on(1), left: hour, isLasting: true}},
			waiting: []waiting{{name: "ann", gpus: 3, collected: on(1, 2)}, {name: "bob"}},
		}, "ann keeps 1,2"},
		{"the gap lasts until the last of its cards is free", scene{
			cards: 3, running: []running{{name: "cat", on: on(0), left: 2 * hour, share: 4}, {name: "dan", on: on(1), left: minute}},
			waiting: []waiting{{name: "ann", gpus: 3, collected: on(0, 2)}, {name: "bob", timeout: hour}},
		}, "ann keeps 0,2; bob gets 2"},
		{"and no longer, if others will be free before the one that it drains", scene{
			cards: 3, running: []running{{name: "cat", on: on(0), left: 2 * hour, share: 4}, {name: "dan", on: on(1), left: minute}},
			waiting: []waiting{{name: "ann", gpus: 2, collected: on(0, 2)}, {name: "bob", timeout: hour}},
		}, "ann keeps 0,2"},
		{"max_time is a time-out too", scene{
			cards: 2, rules: hostrules.Rules{MaxTime: hour}, running: []running{{name: "cat", on: on(0), left: hour}},
			waiting: []waiting{{name: "ann", gpus: 2, waited: minute}, {name: "bob"}},
		}, "ann keeps 1; bob gets 1"},
	})
}

func TestYielding(t *testing.T) {
	low := func(name string, ran time.Duration, cards ...int) running {
		return running{name: name, on: cards, priority: job.Low, ran: ran}
	}
	ann := []waiting{{name: "ann"}}
	checkScenes(t, []sceneCase{
		{"a low job yields to a normal one", scene{cards: 1, running: []running{low("bob", hour, 0)}, waiting: ann}, "ann gets 0 after bob"},
		{"not to a low one", scene{cards: 1, running: []running{low("bob", hour, 0)}, waiting: []waiting{{name: "ann", priority: job.Low}}}, ""},
		{"a normal job yields to nobody", scene{
			cards: 1, running: []running{{name: "bob", on: on(0)}}, waiting: []waiting{{name: "ann", priority: job.High}},
		}, ""},
		{"not while a card is free", scene{cards: 2, running: []running{low("bob", hour, 0)}, waiting: ann}, "ann gets 1"},
		{"only if that lets the other start now", scene{
			cards: 2, running: []running{low("bob", hour, 0), {name: "cat", on: on(1)}}, waiting: []waiting{{name: "ann", gpus: 2}},
		}, "ann keeps 0"},
		{"not beside an outsider", scene{cards: 1, running: []running{low("bob", hour, 0)}, outsiders: on(0), waiting: ann}, ""},
		{"the one that loses least", scene{cards: 2, running: []running{low("bob", hour, 0), low("cat", minute, 1)}, waiting: ann},
			"ann gets 1 after cat"},
		{"one that is yielding anyway", scene{cards: 2, waiting: ann, running: []running{
			{name: "bob", on: on(0), priority: job.Low, ran: hour, yieldsIn: minute}, low("cat", minute, 1),
		}}, "ann gets 0 after bob"},
		{"another, if that one is stuck", scene{cards: 2, waiting: ann, running: []running{
			{name: "bob", on: on(0), priority: job.Low, yieldsIn: -10 * minute}, low("cat", hour, 1),
		}}, "ann gets 1 after cat"},
		{"not one whose supervisor has died", scene{
			cards: 1, running: []running{{name: "bob", on: on(0), priority: job.Low, isUnsupervised: true}}, waiting: ann,
		}, ""},
		{"one yield serves two tickets", scene{
			cards: 3, running: []running{low("cat", minute, 0, 1), low("dan", hour, 2)}, waiting: []waiting{{name: "ann", waited: minute}, {name: "bob"}},
		}, "ann gets 0 after cat; bob gets 1 after cat"},
		{"only as many sharers as it takes", scene{cards: 1, waiting: []waiting{{name: "ann", share: 10}}, running: []running{
			{name: "bob", on: on(0), priority: job.Low, share: 18, ran: hour}, {name: "cat", on: on(0), priority: job.Low, share: 18},
		}}, "ann gets 0 after cat"},
	})
}

func TestJobsThatNeedNoYieldComeFirst(t *testing.T) {
	s := scene{cards: 2, running: []running{{name: "bob", on: on(0), priority: job.Low}}}
	plan := planOf(s.snapshot(), waiting{name: "ann", count: 5})
	if cardsOf(Plan{plan}) != "1 0" || plan.Room != 2 || plan.RoomNow != 1 || !slices.Equal(plan.Yield, []string{"bob"}) {
		t.Errorf("on one host: %+v", plan)
	}
	hosts := []Host{{Snapshot: scene{cards: 1, running: s.running}.snapshot()}, {Snapshot: scene{cards: 1}.snapshot()}}
	both := Place(hosts, waiting{name: "ann"}.spec(), Policy{Strategy: Best, Jobs: 1, PerHost: 1})
	if cardsOf(both) != "- | 0" || both[0].Yield != nil {
		t.Errorf("of two hosts: %+v", both)
	}
}

func TestSharing(t *testing.T) {
	beside := func(r running, w waiting) scene {
		r.name, r.on, w.name = "bob", on(0), "ann"
		return scene{cards: 1, running: []running{r}, waiting: []waiting{w}}
	}
	sharer := []running{{name: "bob", on: on(1), share: 4}}
	checkScenes(t, []sceneCase{
		{"beside anybody's sharing job", beside(running{share: 20}, waiting{share: 17}), "ann gets 0"},
		{"with a margin for each context", beside(running{share: 20}, waiting{share: 18}), "ann keeps 0"},
		{"which counts as seen if that is more", beside(running{share: 4, seen: 30}, waiting{share: 10}), "ann keeps 0"},
		{"and as stated if that is", beside(running{share: 30, seen: 1}, waiting{share: 10}), "ann keeps 0"},
		{"not beside a job that has the card", beside(running{}, waiting{share: 1}), ""},
		{"nor the other way", beside(running{share: 1}, waiting{}), "ann keeps 0"},
		{"not beside an outsider", scene{cards: 2, running: sharer, outsiders: on(0, 1), waiting: []waiting{{name: "ann", share: 1}}}, ""},
		{"a shared card is filled before a free one", scene{cards: 2, running: sharer, waiting: []waiting{{name: "ann", share: 16, count: 9}}},
			"ann gets 1 1 0 0"},
		{"a card in exclusive mode is not shared", scene{
			cards: 2, exclusive: true, running: sharer, waiting: []waiting{{name: "ann", share: 4, count: 9}},
		}, "ann gets 0"},
		{"not by per_gpu either", scene{cards: 1, exclusive: true, waiting: []waiting{{name: "ann", perGPU: 2, count: 9}}}, "ann gets 0"},
		{"per_gpu is within one batch", scene{
			cards: 2, running: []running{{name: "ann1", on: on(0), batch: "ann"}, {name: "ann2", on: on(1), batch: "other"}},
			waiting: []waiting{{name: "ann", perGPU: 3, count: 9}},
		}, "ann gets 0 0"},
		{"a card that per_gpu would refill is collected too", scene{
			cards: 1, running: []running{{name: "bob1", on: on(0), batch: "bob"}},
			waiting: []waiting{{name: "ann"}, {name: "bob", perGPU: 2}},
		}, "ann keeps 0"},
		{"a collected card takes no new sharer", scene{
			cards: 1, running: []running{{name: "cat", on: on(0), share: 4, left: 5 * hour}},
			waiting: []waiting{{name: "ann", waited: minute}, {name: "bob", share: 4, timeout: minute}},
		}, "ann keeps 0"},
		{"the others do", scene{
			cards: 2, running: []running{{name: "cat", on: on(0), share: 4, left: 5 * hour}, {name: "dan", on: on(1), share: 4, left: hour}},
			waiting: []waiting{{name: "ann", waited: minute}, {name: "bob", share: 4}},
		}, "ann keeps 1; bob gets 0"},
		{"the card that is draining stays the choice", scene{
			cards: 2, running: []running{{name: "cat", on: on(0), share: 4, left: 5 * hour}, {name: "dan", on: on(1), share: 4, left: hour}},
			waiting: []waiting{{name: "ann", collected: on(0)}, {name: "bob", share: 4}},
		}, "ann keeps 0; bob gets 1"},
		{"a sharer gets a gap from a low one", scene{
			cards: 2, running: []running{{name: "cat", on: on(0), left: 5 * hour}, {name: "dan", on: on(1), share: 4, priority: job.Low}},
			waiting: []waiting{{name: "ann", gpus: 2, collected: on(1)}, {name: "bob", share: 4, timeout: hour}},
		}, "ann keeps 1; bob gets 1 after dan"},
	})
}

func TestMemoryThatNoJobAccountsForIsNotShared(t *testing.T) {
	snapshot := scene{cards: 1, running: []running{{name: "bob", on: on(0), share: 4}}}.snapshot()
	for usedGiB, want := range map[int]int{4: 1, 35: 0} {
		snapshot.GPUs[0].MemoryUsedMiB = new(usedGiB * gib)
		if plan := planOf(snapshot, waiting{name: "ann", share: 10}); plan.Room != want {
			t.Errorf("with %d GiB in use: %+v", usedGiB, plan)
		}
	}
}

func TestOutgrown(t *testing.T) {
	for _, c := range []struct {
		name       string
		ann, other running
		want       bool
	}{
		{"into the room of another", running{share: 10, seen: 25}, running{name: "bob", on: on(0), share: 20, seen: 2}, true},
		{"while there is room for all", running{share: 10, seen: 25}, running{name: "bob", on: on(0), share: 10}, false},
		{"alone", running{share: 10, seen: 40}, running{name: "bob", on: on(1), share: 20}, false},
		{"alone in a hold", running{share: 10, seen: 40}, running{name: "ann1", on: on(0), isHold: true}, false},
		{"when it is the other that has grown", running{share: 20, seen: 21}, running{name: "bob", on: on(0), share: 4, seen: 19}, false},
		{"a task that shares by per_gpu", running{seen: 30}, running{name: "ann1", on: on(0), seen: 10}, false},
	} {
		c.ann.name, c.ann.on = "ann", on(0)
		if got := Outgrown(scene{cards: 2, running: []running{c.ann, c.other}}.snapshot(), "ann"); got != c.want {
			t.Errorf("%s: got %t", c.name, got)
		}
	}
}

func TestHolds(t *testing.T) {
	hold := running{name: "ann1", on: on(1), isHold: true, left: hour}
	held := []running{hold}
	checkScenes(t, []sceneCase{
		{"its owner's jobs use it first", scene{cards: 2, running: held, waiting: []waiting{{name: "ann", count: 2}}}, "ann gets 1 0"},
		{"whoever is ahead", scene{cards: 2, running: held, waiting: []waiting{{name: "ann"}, {name: "bob", gpus: 2, priority: job.High}}},
			"ann gets 1; bob keeps 0"},
		{"nobody else does, not even low or sharing", scene{cards: 2, outsiders: on(0), running: held, waiting: []waiting{
			{name: "bob", priority: job.Low}, {name: "cat", share: 1},
		}}, ""},
		{"one job at a time", scene{
			cards: 2, outsiders: on(0), running: []running{hold, {name: "ann2", on: on(1)}}, waiting: []waiting{{name: "ann"}},
		}, ""},
		{"a low job in it yields to nobody else", scene{
			cards: 2, outsiders: on(0), running: []running{hold, {name: "ann2", on: on(1), priority: job.Low}},
			waiting: []waiting{{name: "bob", priority: job.High}, {name: "ann"}},
		}, "ann gets 1 after ann2"},
		{"a second hold takes other cards", scene{cards: 2, running: held, waiting: []waiting{{name: "ann", isHold: true, count: 2}}}, "ann gets 0"},
		{"one that has yet to start lends nothing", scene{cards: 1, waiting: []waiting{
			{name: "ann", isHold: true, timeout: hour, waited: minute}, {name: "ann2"},
		}}, "ann gets 0"},
	})
	plan := planOf(scene{cards: 2, running: held}.snapshot(), waiting{name: "ann", count: 2})
	if !plan.Assignments[0].HeldUntil.Equal(noon.Add(hour)) || !plan.Assignments[1].HeldUntil.IsZero() {
		t.Errorf("the ledger would count a held card twice: %+v", plan.Assignments)
	}
}

func TestTheCapOnCardsForAPerson(t *testing.T) {
	two := hostrules.Rules{MaxGPUsPerUser: 2}
	checkScenes(t, []sceneCase{
		{"it counts what runs", scene{cards: 4, rules: two, running: []running{{name: "ann1", on: on(0)}}, waiting: []waiting{{name: "ann", count: 9}}},
			"ann gets 1"},
		{"a shared card counts once", scene{cards: 4, rules: two, waiting: []waiting{{name: "ann", count: 9, share: 18}}}, "ann gets 0 0 1 1"},
		{"a ticket that awaits it collects nothing", scene{cards: 3, rules: two, running: []running{{name: "ann1", on: on(0)}}, waiting: []waiting{
			{name: "ann", gpus: 2, waited: 2 * hour}, {name: "bob", count: 2},
		}}, "bob gets 1 2"},
		{"the person's own low job makes room", scene{
			cards: 3, rules: two, running: []running{{name: "ann1", on: on(0, 1), priority: job.Low}}, waiting: []waiting{{name: "ann"}},
		}, "ann gets 0 after ann1"},
		{"its cards and those of a hold are no bar to collecting", scene{
			cards: 3, rules: hostrules.Rules{MaxGPUsPerUser: 3}, waiting: []waiting{{name: "ann", gpus: 3}}, running: []running{
				{name: "ann1", on: on(0), priority: job.Low}, {name: "ann2", on: on(1), isHold: true, left: hour}, {name: "bob", on: on(2)},
			},
		}, "ann keeps 0"},
		{"a low job that is to yield counts until it has gone", scene{
			cards: 4, rules: two, running: []running{{name: "ann1", on: on(0, 1), priority: job.Low}},
			waiting: []waiting{{name: "bob", only: on(0)}, {name: "ann", only: on(2, 3), priority: job.Low}},
		}, "bob gets 0 after ann1; ann keeps 2"},
		{"a ticket that is over it is in nobody's way", scene{cards: 3, rules: two, waiting: []waiting{
			{name: "ann", gpus: 3, waited: 2 * hour}, {name: "bob"},
		}}, "bob gets 0"},
	})
}

func TestAJobThatCanNeverStartIsToldTheRule(t *testing.T) {
	for _, c := range []struct {
		rules hostrules.Rules
		job   waiting
		want  string
	}{
		{hostrules.Rules{Drain: "new driver"}, waiting{}, "drained by /etc/fleet.toml: new driver"},
		{hostrules.Unreadable, waiting{}, hostrules.Unreadable.Broken},
		{hostrules.Rules{MaxGPUsPerUser: 2}, waiting{gpus: 3}, "max_gpus_per_user in /etc/fleet.toml allows 2, and it needs 3"},
		{hostrules.Rules{MaxTime: 2 * hour}, waiting{timeout: 150 * minute}, "max_time in /etc/fleet.toml allows 2h, and it asks for 2h30m"},
		{hostrules.Rules{AllowGPUs: on(1)}, waiting{gpus: 2}, "allow_gpus in /etc/fleet.toml leaves 1 of the 2 GPUs that the job needs"},
		{hostrules.Rules{}, waiting{share: 39}, "a share of 39G and 1G for its CUDA context is more than a GPU here has"},
	} {
		snapshot := scene{cards: 4, rules: c.rules}.snapshot()
		barred, plan := Barred(snapshot, c.job.spec()), planOf(snapshot, c.job)
		if barred != c.want || plan.Shortfall != c.want || plan.Room != 0 || RoomWhenIdle(snapshot, c.job.spec(), 9) != 0 {
			t.Errorf("want %q, got %q and %+v", c.want, barred, plan)
		}
	}
}

func TestMaxTimeIsTheTimeoutOfAJobThatHasNone(t *testing.T) {
	snapshot := scene{cards: 1, rules: hostrules.Rules{MaxTime: 2 * hour}}.snapshot()
	for timeout, want := range map[time.Duration]time.Duration{0: 2 * hour, hour: hour} {
		spec := waiting{timeout: timeout}.spec()
		spec.Assigned = Place([]Host{{Snapshot: snapshot}}, spec, Policy{PerHost: 1})[0].Assignments[0]
		if spec.TimeLimit() != want {
			t.Errorf("with a time-out of %s, it may run for %s", timeout, spec.TimeLimit())
		}
	}
}

func TestRoomWhenIdleGoesByEachCardsSize(t *testing.T) {
	snapshot := scene{cards: 3, running: []running{{name: "bob", on: on(0, 1, 2)}}}.snapshot()
	snapshot.GPUs[1].MemoryTotalMiB, snapshot.GPUs[2].IsExclusive = new(80*gib), true
	if got := RoomWhenIdle(snapshot, waiting{share: 18}.spec(), 99); got != 2+4+1 {
		t.Errorf("got %d", got)
	}
}

func TestAUsersOwnAllowGPUsBindsNobodyElse(t *testing.T) {
	snapshot := scene{cards: 2, waiting: []waiting{{name: "bob", waited: minute}}}.snapshot()
	snapshot.GPUs[0].State, snapshot.GPUs[0].ForOthers = gpuprobe.Unusable, gpuprobe.Free
	if got := cardsOf(Plan{planOf(snapshot, waiting{name: "ann", count: 2})}); got != "1" {
		t.Errorf("got %s", got)
	}
}

func TestAReplacementAndTheQueue(t *testing.T) {
	old := []running{{name: "ann1", on: on(0), isLasting: true}}
	for _, c := range []struct {
		name string
		scene
		gpus int
		want string
	}{
		{"it keeps its own cards", scene{cards: 1, running: old, waiting: []waiting{{name: "bob", priority: job.High, waited: 9 * hour}}}, 1, "[0]"},
		{"it takes none that a ticket can start on", scene{cards: 3, running: old, waiting: []waiting{{name: "bob"}}}, 2, "[0 2]"},
		{"nor one that is collected", scene{
			cards: 3, running: append(old, running{name: "cat", on: on(1)}), waiting: []waiting{{name: "bob", gpus: 2}},
		}, 2, "card 2 is busy: kept for bob of bob, which is ahead in the queue"},
		{"it goes before a low ticket", scene{cards: 2, running: old, waiting: []waiting{{name: "bob", priority: job.Low}}}, 2, "[0 1]"},
		{"the cap leaves out the predecessor", scene{cards: 2, running: old, rules: hostrules.Rules{MaxGPUsPerUser: 1}}, 1, "[0]"},
		{"and holds", scene{cards: 2, running: old, rules: hostrules.Rules{MaxGPUsPerUser: 1}}, 2, "allows 1, and you would have 2"},
		{"a drained host", scene{cards: 1, running: old, rules: hostrules.Rules{Drain: "repair"}}, 1, "drained by /etc/fleet.toml: repair"},
	} {
		spec := waiting{name: "ann", gpus: c.gpus}.spec()
		spec.Replace = &job.Replace{Predecessor: "ann1"}
		plan := Place([]Host{{Snapshot: c.snapshot()}}, spec, Policy{PerHost: 1})[0]
		got := fmt.Sprint(plan.Err)
		for _, a := range plan.Assignments {
			got = fmt.Sprint(a.GPUs)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestQueueTellsTheOrderAndTheReasons(t *testing.T) {
	for _, c := range []struct {
		scene
		want []string
	}{
		{scene{cards: 3, running: []running{{name: "eve1", on: on(0), batch: "eve"}}, waiting: []waiting{
			{name: "dan", blocked: "paused", waited: 9 * hour}, {name: "eve", slots: 1, count: 9}, {name: "cat"},
			{name: "bob", gpus: 2, waited: minute}, {name: "ann", priority: job.High, count: 1}, {name: "fay", gpus: 4, priority: job.Low},
		}}, []string{
			"ann: it is starting", "bob: has collected 1 of its 2 GPUs", "cat: no free GPU but those kept for ann of ann, which is ahead in the queue",
			"fay: no free GPU but those kept for ann of ann, which is ahead in the queue", "dan: paused", "eve: its own tasks take all its slots (1)",
		}},
		{scene{cards: 2, running: []running{{name: "dan1", on: on(0), priority: job.Low}}, outsiders: on(1), waiting: []waiting{
			{name: "ann", waited: 2 * minute}, {name: "bob", waited: minute}, {name: "cat", share: 6},
		}}, []string{
			"ann: waits for dan1 of dan to yield", "bob: no free GPU but those kept for ann of ann, which is ahead in the queue",
			"cat: no free GPU but those kept for ann of ann, which is ahead in the queue",
		}},
		{scene{cards: 2, outsiders: on(0, 1), waiting: []waiting{{name: "ann", gpus: 2, waited: minute}, {name: "bob", share: 6}}}, []string{
			"ann: no 2 free GPUs (2 busy)", "bob: no free GPU (2 busy), and no shared one with 6G to spare",
		}},
		{scene{cards: 2, rules: hostrules.Rules{MaxGPUsPerUser: 1}, running: []running{{name: "bob1", on: on(0)}}, waiting: []waiting{
			{name: "ann", submitted: minute}, {name: "bob"},
		}}, []string{"ann: waits for GPUs on other hosts", "bob: max_gpus_per_user in /etc/fleet.toml allows bob no more than 1"}},
		{scene{cards: 1, rules: hostrules.Rules{Drain: "repair"}, waiting: []waiting{{name: "ann"}}}, []string{"ann: drained by /etc/fleet.toml: repair"}},
	} {
		var got []string
		for _, standing := range Queue(c.snapshot()) {
			got = append(got, standing.Name+": "+standing.Reason)
			if i := slices.IndexFunc(c.waiting, func(w waiting) bool { return w.name == standing.ID }); !standing.Since.Equal(c.waiting[i].ticket().Since) {
				t.Errorf("%s is not shown as it was published: %+v", standing.ID, standing)
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(c.want, "\n"))
		}
	}
}
