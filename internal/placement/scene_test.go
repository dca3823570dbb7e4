package placement

import (
	"cmp"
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

const (
	minute = time.Minute
	hour   = time.Hour
	gib    = 1024
)

var noon = time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)

// A scene is one host at noon. Its cards have 40 GiB. A name such as ann2 belongs to ann, and is also an id.
type scene struct {
	cards     int
	running   []running
	waiting   []waiting
	outsiders []int
	exclusive bool
	wiring    wiring
	use       []hostdir.Use
	rules     hostrules.Rules
}

type running struct {
	name     string
	on       []int
	priority job.Priority
	ran      time.Duration // a minute, if not told
	left     time.Duration // of its time-out
	share    int           // GiB that it has stated, and that it is seen to use
	seen     int
	batch    string

	isHold, isLasting, isUnsupervised bool
	yieldsIn                          time.Duration
}

type waiting struct {
	name     string
	gpus     int // 1, if not told; so is count
	count    int
	priority job.Priority
	waited   time.Duration
	timeout  time.Duration
	share    int
	perGPU   int
	only     []int
	slots    int
	// submitted is how long ago, for work that spans hosts.
	submitted time.Duration
	collected []int
	yield     []string
	blocked   string

	isHold, together, elsewhere bool
}

func on(indexes ...int) []int { return indexes }

func userOf(name string) string { return strings.TrimRight(name, "0123456789") }

func uuids(indexes []int) (all []string) {
	for _, index := range indexes {
		all = append(all, fmt.Sprint("GPU-", index))
	}
	return all
}

func (r running) claim() hostdir.Claim {
	claim := hostdir.Claim{
		Job: r.name, Name: r.name, User: userOf(r.name), GPUUUIDs: uuids(r.on), Priority: r.priority, Since: noon.Add(-cmp.Or(r.ran, minute)),
		ShareMiB: r.share * gib, Batch: r.batch, IsHold: r.isHold, IsLasting: r.isLasting, IsUnsupervised: r.isUnsupervised,
	}
	if r.left != 0 {
		claim.Until = noon.Add(r.left)
	}
	if r.yieldsIn != 0 {
		claim.YieldsBy = noon.Add(r.yieldsIn)
	}
	return claim
}

func (w waiting) spec() job.Spec {
	return job.Spec{
		NamePrefix: w.name, Person: job.NewPerson(userOf(w.name), ""), Priority: w.priority, Timeout: w.timeout, IsHold: w.isHold,
		Needs: job.Needs{GPUs: cmp.Or(w.gpus, 1), ShareMiB: w.share * gib, PerGPU: w.perGPU, Indexes: w.only},
	}
}

func (w waiting) ticket() hostdir.Ticket {
	t := TicketOf(w.name, w.spec(), cmp.Or(w.count, 1))
	t.Since, t.Slots, t.Together, t.CollectsElsewhere = noon.Add(-w.waited), w.slots, w.together, w.elsewhere
	t.Collected, t.Yield, t.Blocked = uuids(w.collected), w.yield, w.blocked
	if w.submitted > 0 {
		t.Submitted = noon.Add(-w.submitted)
	}
	return t
}

func (s scene) snapshot() gpuprobe.Snapshot {
	snapshot := gpuprobe.Snapshot{Queue: hostdir.Queue{Now: noon, Use: s.use, Rules: s.rules}}
	for index := range s.cards {
		snapshot.GPUs = append(snapshot.GPUs, gpuprobe.GPU{
			Index: index, UUID: fmt.Sprint("GPU-", index), Model: "A100", State: gpuprobe.Free,
			MemoryTotalMiB: new(40 * gib), IsExclusive: s.exclusive, MemoryByJob: map[string]int{},
		})
	}
	s.wiring.connect(snapshot.GPUs)
	for _, r := range s.running {
		snapshot.Queue.Claims = append(snapshot.Queue.Claims, r.claim())
		for _, index := range r.on {
			gpu := &snapshot.GPUs[index]
			gpu.State, gpu.Tenants, gpu.MemoryByJob[r.name] = gpuprobe.Busy, append(gpu.Tenants, r.name), r.seen*gib
		}
	}
	for _, index := range s.outsiders {
		gpu := &snapshot.GPUs[index]
		gpu.State, gpu.Tenants, gpu.HasOutsider = gpuprobe.Busy, append(gpu.Tenants, ""), true
	}
	for _, w := range s.waiting {
		snapshot.Queue.Tickets = append(snapshot.Queue.Tickets, w.ticket())
	}
	return snapshot
}

// planOf returns what Place tells the holder of a ticket, or a plain run if the scene has no such ticket.
func planOf(snapshot gpuprobe.Snapshot, w waiting) HostPlan {
	return Place([]Host{{Snapshot: snapshot}}, w.spec(), Policy{PerHost: cmp.Or(w.count, 1), Together: w.together, Ticket: w.name})[0]
}

// outcome returns the like of "ann gets 0,1 2 after bob; cat keeps 3": what each ticket is told, if they all ask at once.
func (s scene) outcome() string {
	snapshot := s.snapshot()
	var parts []string
	for _, w := range s.waiting {
		plan := planOf(snapshot, w)
		switch {
		case w.blocked != "" || w.slots > 0: // its holder does not ask
		case len(plan.Yield) > 0:
			parts = append(parts, fmt.Sprintf("%s gets %s after %s", w.name, cardsOf(Plan{plan}), strings.Join(plan.Yield, ",")))
		case plan.Room > 0:
			parts = append(parts, fmt.Sprintf("%s gets %s", w.name, cardsOf(Plan{plan})))
		case len(plan.Collected) > 0:
			kept := strings.Join(slices.Sorted(slices.Values(plan.Collected)), ",")
			parts = append(parts, fmt.Sprintf("%s keeps %s", w.name, strings.ReplaceAll(kept, "GPU-", "")))
		}
	}
	return strings.Join(parts, "; ")
}

type sceneCase struct {
	name string
	scene
	want string
}

func checkScenes(t *testing.T, cases []sceneCase) {
	t.Helper()
	for _, c := range cases {
		if got := c.outcome(); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

// used returns a ledger with one job of one card.
func used(user string, priority job.Priority, length, ago time.Duration) hostdir.Use {
	ended := noon.Add(-ago)
	return hostdir.Use{}.With(hostdir.LedgerEntry{User: user, Priority: priority, GPUs: 1, Fraction: 1, Started: ended.Add(-length), Ended: ended})
}
