package placement

import (
	"fmt"
	"slices"
	"testing"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/job"
)

var (
	sys  = gpuprobe.Link{Name: "SYS", Rank: 1}
	node = gpuprobe.Link{Name: "NODE", Rank: 2}
	nv4  = gpuprobe.Link{Name: "NV4", Rank: 9, IsDirect: true}
)

// A wiring returns the link of two cards. A nil one leaves the links unknown.
type wiring func(a, b int) gpuprobe.Link

func (w wiring) connect(gpus []gpuprobe.GPU) {
	if w == nil {
		return
	}
	for a := range gpus {
		gpus[a].Links = map[string]gpuprobe.Link{}
		for b, other := range gpus {
			if a != b {
				gpus[a].Links[other.UUID] = w(a, b)
			}
		}
	}
}

// bridged is a host with four cards on each socket, and bridges over 0-2, 1-3, 4-5 and 6-7 of every eight.
func bridged(a, b int) gpuprobe.Link {
	partners := []int{2, 3, 0, 1, 5, 4, 7, 6}
	switch {
	case a/4 != b/4:
		return sys
	case partners[a%8] == b%8:
		return nv4
	}
	return node
}

func all(link gpuprobe.Link) wiring { return func(int, int) gpuprobe.Link { return link } }

func wired(h Host, w wiring) Host {
	w.connect(h.Snapshot.GPUs)
	return h
}

func TestJobsGetLinkedCardsAndLeaveLinkedCards(t *testing.T) {
	for _, c := range []struct {
		name, cards string
		wiring      wiring
		needs       job.Needs
		jobs        int
		want        string
	}{
		{"pairs need not be neighbours", "ffffffff", bridged, job.Needs{GPUs: 2}, 4, "0,2 1,3 4,5 6,7"},
		{"the whole pairs go first", "bffbfbff", bridged, job.Needs{GPUs: 2}, 4, "6,7 1,2"},
		{"four stay on one socket", "bfffffff", bridged, job.Needs{GPUs: 4}, 1, "4,5,6,7"},
		{"three take the socket that is broken already", "ffffbfff", bridged, job.Needs{GPUs: 3}, 1, "5,6,7"},
		{"a pair too", "ffffffbb", bridged, job.Needs{GPUs: 2}, 1, "4,5"},
		{"one card is the one whose partner is busy", "ffffffbf", bridged, job.Needs{GPUs: 1}, 1, "7"},
		{"single jobs use up one pair after another", "ffffffff", bridged, job.Needs{GPUs: 1}, 4, "0 2 1 3"},
		{"a partner counts that the job may not have", "fffbffff", bridged, job.Needs{GPUs: 1, Indexes: on(0, 1)}, 1, "1"},
		{"no links", "fbffffff", nil, job.Needs{GPUs: 2}, 4, "0,2 3,4 5,6"},
		{"a switch", "fbffffff", all(nv4), job.Needs{GPUs: 2}, 4, "0,2 3,4 5,6"},
	} {
		plan := Place([]Host{wired(host(c.cards), c.wiring)}, job.Spec{Needs: c.needs}, Policy{PerHost: c.jobs})
		if got := cardsOf(plan); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestLinksInTheQueue(t *testing.T) {
	bridgedScene := func(s scene) scene {
		s.cards, s.wiring = 4, bridged
		return s
	}
	pair := waiting{name: "ann", gpus: 2}
	checkScenes(t, []sceneCase{
		{"a hold", bridgedScene(scene{waiting: []waiting{{name: "ann", gpus: 2, isHold: true}}}), "ann gets 0,2"},
		{"the pair within a hold", bridgedScene(scene{
			running: []running{{name: "ann1", on: on(0, 1, 3), isHold: true, left: hour}}, waiting: []waiting{pair},
		}), "ann gets 1,3"},
		{"the partner of a held card", bridgedScene(scene{
			running: []running{{name: "ann1", on: on(3), isHold: true, left: hour}}, waiting: []waiting{pair},
		}), "ann gets 1,3"},
		{"no low job yields for a link", bridgedScene(scene{
			running: []running{{name: "bob", on: on(2, 3), priority: job.Low}}, waiting: []waiting{pair},
		}), "ann gets 0,1"},
		{"a sharer puts the link before the tightest fit", bridgedScene(scene{
			running: []running{{name: "bob", on: on(0, 1), share: 20}, {name: "cat", on: on(2), share: 4}},
			waiting: []waiting{{name: "ann", gpus: 2, share: 4}},
		}), "ann gets 0,2"},
		{"work on several hosts keeps a pair, and leaves one", bridgedScene(scene{
			waiting: []waiting{{name: "ann", gpus: 2, submitted: minute, slots: 1}, {name: "bob", gpus: 2}},
		}), "bob gets 1,3"},
		{"a ticket keeps the partner of its free card, if that ends as soon as another", bridgedScene(scene{
			running: []running{{name: "cat", on: on(1, 2, 3), share: 4, left: hour}}, waiting: []waiting{pair},
		}), "ann keeps 0,2"},
		{"but it does not wait for a link", bridgedScene(scene{
			running: []running{{name: "bob", on: on(1), share: 4, left: minute}, {name: "cat", on: on(2, 3), share: 4, left: hour}},
			waiting: []waiting{pair},
		}), "ann keeps 0,1"},
	})
}

func TestOfEqualHostsTheBetterLinkedIsBest(t *testing.T) {
	for _, c := range []struct {
		name  string
		hosts []Host
		gpus  int
		want  string
	}{
		{"a pair", []Host{wired(host("ffbb"), bridged), wired(host("fbfb"), bridged)}, 2, "- | 0,2 NV4"},
		{"more free memory still wins", []Host{wired(host("fbfb"), bridged), wired(host("fffb"), all(sys))}, 2, "- | 0,1 SYS"},
		{"one card has no link", []Host{wired(host("ff"), all(sys)), wired(host("ff"), all(nv4))}, 1, "0 | - "},
	} {
		plan := Place(c.hosts, job.Spec{Needs: job.Needs{GPUs: c.gpus}}, Policy{Strategy: Best, Jobs: 1, PerHost: 1})
		if got := cardsOf(plan) + " " + slices.Concat(plan[0].Assignments, plan[1].Assignments)[0].Link; got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestAReplacementsLinks(t *testing.T) {
	for _, c := range []struct {
		name, cards string
		gpus        int
		want        string
	}{
		{"a first one gets a pair", "bfff", 2, "[1 3] NV4"},
		{"a later one keeps its cards", "ooff", 2, "[0 1] NODE"},
		{"the best of them, if it shrinks", "ooof", 2, "[0 2] NV4"},
		{"one that shares takes the partner of its free card", "bbbf", 2, "[1 3] NV4"},
	} {
		spec := job.Spec{Name: "tf", Needs: job.Needs{GPUs: c.gpus}, Replace: &job.Replace{Predecessor: "old", Share: true}}
		a := Place([]Host{wired(replacedHost(c.cards), bridged)}, spec, Policy{PerHost: 1})[0].Assignments[0]
		if got := fmt.Sprint(a.GPUs, " ", a.Link); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

// ofKinds gives each card a kind by its letter: n is NVIDIA's, a is AMD's, and s a MIG slice.
func ofKinds(snapshot gpuprobe.Snapshot, kinds string) gpuprobe.Snapshot {
	for i, letter := range kinds {
		gpu := &snapshot.GPUs[i]
		gpu.Vendor = gpuprobe.NVIDIA
		switch letter {
		case 'a':
			gpu.Vendor = gpuprobe.AMD
		case 's':
			gpu.Slice = fmt.Sprint("9:", i)
		}
	}
	return snapshot
}

func TestAJobHasWholeCardsOfOneVendor(t *testing.T) {
	for _, c := range []struct {
		kinds string
		gpus  int
		want  string // its groups, how many fit on the idle host, and what a rollout of all cards gets
	}{
		{"nana", 2, "0,2 1,3; 2; 0,2"},
		{"naaa", 2, "1,2; 1; 1,2,3"},
		{"nnaa", 3, "-no 3 free GPUs of one vendor (4 free); 0; 0,1"},
		{"snsn", 2, "1,3; 1; 1,3"},
		{"ssss", 2, "-no GPU of the kind asked for; a job can use only one MIG slice; 0; 0"},
	} {
		hosts := []Host{{Snapshot: ofKinds(scene{cards: 4}.snapshot(), c.kinds)}}
		spec := job.Spec{Needs: job.Needs{GPUs: c.gpus}}
		plan := Place(hosts, spec, Policy{PerHost: 9})
		rollout := Place(hosts, job.Spec{Replace: &job.Replace{AllCards: true}}, Policy{PerHost: 1})
		got := fmt.Sprintf("%s%s; %d; %s", cardsOf(plan), plan[0].Shortfall, RoomWhenIdle(hosts[0].Snapshot, spec, 9), cardsOf(rollout))
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.kinds, got, c.want)
		}
	}
}

func TestATicketCollectsCardsOfOneVendor(t *testing.T) {
	s := scene{cards: 4, running: []running{{name: "bob", on: on(1), left: minute}, {name: "cat", on: on(2, 3), left: hour}}}
	for kinds, want := range map[string]string{"nnnn": "[GPU-0] 1m0s", "nann": "[GPU-0] 1h0m0s", "naaa": "[] 1h0m0s"} {
		plan := planOf(ofKinds(s.snapshot(), kinds), waiting{name: "ann", gpus: 2})
		if got := fmt.Sprint(plan.Collected, " ", plan.Expected.Sub(noon)); got != want {
			t.Errorf("%s: got %q, want %q", kinds, got, want)
		}
	}
	if plan := planOf(ofKinds(s.snapshot(), "nnaa"), waiting{name: "ann", gpus: 3}); plan.CouldCollect || plan.Collected != nil {
		t.Errorf("it keeps %v, and can never start", plan.Collected)
	}
}

// It places one job on an idle host, and then as many as fit.
func BenchmarkLinks(b *testing.B) {
	for _, cards := range []int{8, 16, 256} {
		for _, gpus := range slices.Compact([]int{1, 2, 4, cards / 2}) {
			for _, jobs := range []int{1, cards} {
				for _, links := range []string{"none", "bridged"} {
					snapshot := scene{cards: cards, wiring: map[string]wiring{"bridged": bridged}[links]}.snapshot()
					b.Run(fmt.Sprintf("cards=%d/gpus=%d/jobs=%d/links=%s", cards, gpus, min(jobs, cards/gpus), links), func(b *testing.B) {
						for b.Loop() {
							planOf(snapshot, waiting{name: "ann", gpus: gpus, count: jobs})
						}
					})
				}
			}
		}
	}
}
