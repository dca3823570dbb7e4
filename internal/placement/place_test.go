package placement

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

// host makes a host with a card for each letter: f is free, b busy, u unknown, x unusable, and a digit is held by the job of that id.
func host(cards string) Host {
	var h Host
	for index, letter := range cards {
		gpu := gpuprobe.GPU{Index: index, UUID: fmt.Sprint("GPU-", index), Model: "A100", MemoryTotalMiB: new(40960)}
		switch letter {
		case 'f':
			gpu.State = gpuprobe.Free
		case 'u':
			gpu.State, gpu.Tenants = gpuprobe.Unknown, []string{""}
		case 'x':
			gpu.State = gpuprobe.Unusable
		case 'b':
			gpu.State, gpu.Tenants = gpuprobe.Busy, []string{""}
		default:
			gpu.State, gpu.Tenants = gpuprobe.Busy, []string{string(letter)}
			claim := hostdir.Claim{Job: string(letter), GPUUUIDs: []string{gpu.UUID}, Batch: string(letter)}
			h.Snapshot.Queue.Claims = append(h.Snapshot.Queue.Claims, claim)
		}
		h.Snapshot.GPUs = append(h.Snapshot.GPUs, gpu)
	}
	return h
}

func hostsOf(cards string) (all []Host) {
	for each := range strings.FieldsSeq(cards) {
		all = append(all, host(each))
	}
	return all
}

func cardsOf(plan Plan) string {
	var hosts []string
	for _, h := range plan {
		var jobs []string
		for _, a := range h.Assignments {
			jobs = append(jobs, job.JoinIndexes(a.GPUs))
		}
		hosts = append(hosts, cmp.Or(strings.Join(jobs, " "), "-"))
	}
	return strings.Join(hosts, " | ")
}

func TestPolicies(t *testing.T) {
	one, two := job.Needs{GPUs: 1}, job.Needs{GPUs: 2}
	for _, c := range []struct {
		name, hosts string
		needs       job.Needs
		policy      Policy
		want        string
	}{
		{"fill takes every free card", "fbf fuxf", one, Policy{PerHost: 9}, "0 2 | 0 3"},
		{"fill keeps to the limit of a host", "ffff f", one, Policy{PerHost: 2}, "0 1 | 0"},
		{"a group is whole", "fff fb", two, Policy{PerHost: 9}, "0,1 | -"},
		{"a total goes to the least loaded", "bbff ffff", one, Policy{Jobs: 4, PerHost: 9}, "2 | 0 1 2"},
		{"all or none", "ff f", one, Policy{Jobs: 4, PerHost: 9, AllOrNone: true}, "- | -"},
		{"as many as fit", "ff f", one, Policy{Jobs: 4, PerHost: 9}, "0 1 | 0"},
		{"the best has most free memory", "fb fff ff", one, Policy{Strategy: Best, Jobs: 1, PerHost: 1}, "- | 0 | -"},
		{"ranks take the best few", "fb fff ff", one, Policy{Strategy: Best, Jobs: 2, PerHost: 1}, "- | 0 | 0"},
		{"a master that was named", "fb fff ff", one, Policy{Strategy: Best, Jobs: 2, PerHost: 1, NeedsFirstHost: true}, "0 | 0 | -"},
		{"a master without room", "b fff ff", one, Policy{Strategy: Best, Jobs: 2, PerHost: 1, NeedsFirstHost: true}, "- | - | -"},
		{"only the named cards", "ffff", job.Needs{GPUs: 1, Indexes: []int{1, 3}}, Policy{PerHost: 9}, "1 3"},
		{"another model", "ff", job.Needs{GPUs: 1, Model: "H100"}, Policy{PerHost: 9}, "-"},
		{"each card gets one job before any gets two", "1fb", job.Needs{GPUs: 1, PerGPU: 2}, Policy{PerHost: 9, Ticket: "1"}, "1 0 1"},
		{"a stranger's job is not shared with", "12", job.Needs{GPUs: 1, PerGPU: 2}, Policy{PerHost: 9, Ticket: "1"}, "0"},
		{"a sibling is shared with only if asked", "1", one, Policy{PerHost: 9, Ticket: "1"}, "-"},
	} {
		if got := cardsOf(Place(hostsOf(c.hosts), job.Spec{Needs: c.needs}, c.policy)); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestLoadsAndLastResorts(t *testing.T) {
	spec := job.Spec{Needs: job.Needs{GPUs: 1}}
	best := Policy{Strategy: Best, Jobs: 1, PerHost: 1, Limits: gpuprobe.Limits{CPU: 90}}
	all := hostsOf("ffff f")
	all[0].LastResort = true
	if got := cardsOf(Place(all, spec, best)); got != "- | 0" {
		t.Errorf("with the better host last: %s", got)
	}
	all[1].Snapshot.CPUPercent = new(95.0)
	plan := Place(all, spec, best)
	if cardsOf(plan) != "0 | -" || plan.Jobs() != 1 || !strings.Contains(plan[1].Shortfall, "CPU load 95") {
		t.Errorf("with the other overloaded: %+v", plan)
	}
	all = hostsOf("f f")
	all[0].Snapshot.CPUPercent = new(50.0)
	plan = Place(all, job.Spec{}, Policy{Jobs: 3, PerHost: 9})
	if len(plan[0].Assignments) != 1 || len(plan[1].Assignments) != 2 {
		t.Errorf("jobs without cards: %+v", plan)
	}
}

func TestNamesAndPorts(t *testing.T) {
	h := host("ffff")
	h.Snapshot.Names, h.Snapshot.Ports = []string{"taken", "p_cpu0"}, []int{4440, 4441, 4442}
	notebook := &job.PortNeed{First: 4440, PlusIndex: true}
	for want, spec := range map[string]job.Spec{
		"p_0_1:4443 p_2_3:4444 ":              {NamePrefix: "p", Needs: job.Needs{GPUs: 2, Port: notebook}},
		"p_cpu1:0 p_cpu2:0 ":                  {NamePrefix: "p"},
		"own:80 ":                             {Name: "own", Needs: job.Needs{GPUs: 4, Port: &job.PortNeed{First: 80, Exact: true}}},
		"port 4441 is taken":                  {Needs: job.Needs{Port: &job.PortNeed{First: 4441, Exact: true}}},
		"a job called taken is running there": {Name: "taken"},
	} {
		plan := Place([]Host{h}, spec, Policy{PerHost: 2})[0]
		got := ""
		for _, a := range plan.Assignments {
			got += fmt.Sprintf("%s:%d ", a.Name, a.Port)
		}
		if plan.Err != nil {
			got += plan.Err.Error()
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestRoomWhenIdle(t *testing.T) {
	snapshot := host("bbufx").Snapshot
	got := []int{
		RoomWhenIdle(snapshot, job.Spec{Needs: job.Needs{GPUs: 2}}, 9), RoomWhenIdle(snapshot, job.Spec{Needs: job.Needs{GPUs: 5}}, 9),
		RoomWhenIdle(snapshot, job.Spec{Needs: job.Needs{GPUs: 1, PerGPU: 3}}, 9), RoomWhenIdle(snapshot, job.Spec{Needs: NeedsOf(gpuprobe.Request{})}, 3),
	}
	if !slices.Equal(got, []int{2, 0, 9, 3}) {
		t.Errorf("got %v", got)
	}
}

func TestNoCardIsGivenTwiceOrWhileItIsTaken(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		layout := make([]string, 1+random.IntN(4))
		for i := range layout {
			for range 1 + random.IntN(8) {
				layout[i] += string("ffffbux12"[random.IntN(9)])
			}
		}
		needs := job.Needs{GPUs: 1 + random.IntN(3), PerGPU: random.IntN(3)}
		policy := Policy{
			Strategy: Strategy(random.IntN(2)), Jobs: random.IntN(6), PerHost: 1 + random.IntN(9),
			AllOrNone: random.IntN(2) == 0, Ticket: "1",
		}
		plan := Place(hostsOf(strings.Join(layout, " ")), job.Spec{Needs: needs}, policy)
		fail := func(why string) { t.Fatalf("%s: %v, %+v, %+v gave %s", why, layout, needs, policy, cardsOf(plan)) }

		want := min(cmp.Or(policy.Jobs, plan.Room()), plan.Room())
		if policy.AllOrNone && want < policy.Jobs {
			want = 0
		}
		if plan.Jobs() != want {
			fail("the count of jobs")
		}
		for i, h := range plan {
			jobsOn := make([]int, len(layout[i]))
			for _, a := range h.Assignments {
				if len(slices.Compact(slices.Clone(a.GPUs))) != needs.GPUs || len(h.Assignments) > policy.PerHost {
					fail("a job's cards, or a host's jobs")
				}
				for _, index := range a.GPUs {
					jobsOn[index]++
				}
			}
			room := map[byte]int{'f': max(needs.PerGPU, 1), '1': max(needs.PerGPU, 1) - 1}
			for index, jobs := range jobsOn {
				if jobs > room[layout[i][index]] {
					fail("a card is double-booked")
				}
			}
		}
	}
}
