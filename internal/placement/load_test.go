package placement

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

// crowd returns a host of 8 cards, half of them busy, with so many tickets. Each is of another person, who has a ledger.
func crowd(tickets int, ticketOf func(i int) waiting) gpuprobe.Snapshot {
	s := scene{cards: 8}
	for i := range 4 {
		s.running = append(s.running, running{name: fmt.Sprint("zoe", i), on: on(i), left: hour})
	}
	for i := range tickets {
		w := ticketOf(i)
		w.name, w.waited = fmt.Sprintf("p%dx", i), time.Duration(i%97)*minute
		s.waiting = append(s.waiting, w)
		s.use = append(s.use, used(w.name, job.Normal, time.Duration(i%89)*hour, hour))
	}
	return s.snapshot()
}

func sweepsAndJobs(i int) waiting {
	if i%6 == 0 {
		return waiting{count: 5000}
	}
	return waiting{gpus: 1 + i%8}
}

// crowds are a busy day, and the dearest tickets that are still well-formed.
var crowds = []struct {
	name     string
	tickets  int
	ticketOf func(i int) waiting
}{
	{"100000 tasks", 120, sweepsAndJobs},
	{"1000 tickets", hostdir.MaxTickets, sweepsAndJobs},
	{"1000 of several hosts", hostdir.MaxTickets, func(i int) waiting { return waiting{gpus: 4, submitted: time.Duration(1+i%31) * minute} }},
	{"1000 with a huge per_gpu", hostdir.MaxTickets, func(int) waiting { return waiting{count: math.MaxInt, perGPU: job.MostPerGPU} }},
	{"1000 that just fail to fit", hostdir.MaxTickets, func(int) waiting { return waiting{count: math.MaxInt, perGPU: 60, together: true} }},
	{"1000 small sharers", hostdir.MaxTickets, func(int) waiting { return waiting{count: math.MaxInt, share: 1} }},
}

// The job that asks is the last in line, so that every ticket has its turn.
func BenchmarkPlace(b *testing.B) {
	for _, c := range crowds {
		snapshot := crowd(c.tickets, c.ticketOf)
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				if plan := planOf(snapshot, waiting{name: "ann", priority: job.Low}); plan.Place != c.tickets+1 {
					b.Fatalf("got %+v", plan)
				}
			}
		})
	}
}

func BenchmarkQueue(b *testing.B) {
	snapshot := crowd(hostdir.MaxTickets, sweepsAndJobs)
	for b.Loop() {
		Queue(snapshot)
	}
}

func TestTheWorkOfAPassIsBounded(t *testing.T) {
	for _, c := range crowds {
		p := newPass(crowd(100, c.ticketOf), nil)
		p.runThrough(nil)
		starts := 0
		for _, w := range p.served {
			starts += len(w.starts)
		}
		if len(p.served) != 100 || starts > maxTries {
			t.Errorf("%s: %d tickets were served, with %d starts", c.name, len(p.served), starts)
		}
	}
}

func oddTicket(random *rand.Rand, id int) hostdir.Ticket {
	pick := func(choices ...int) int { return choices[random.IntN(len(choices))] }
	times := []time.Time{noon, noon.Add(-2 * hour), time.Unix(1, 0), noon.AddDate(7000, 0, 0), {}}
	cards := [][]int{nil, nil, {}, {0}, {1, 1, 2}, {-1, 300}}
	return hostdir.Ticket{
		Version: hostdir.TicketVersion, ID: fmt.Sprintf("%0*x", len(job.NewID()), id), User: []string{"ann", "bob", "cat"}[random.IntN(3)],
		Priority: job.Priority(pick(-1, 0, 0, 1)), Timeout: time.Duration(pick(0, 1, math.MaxInt)),
		Needs: job.Needs{
			GPUs: pick(0, 1, 1, 2, 256), PerGPU: pick(0, 0, 2, job.MostPerGPU), ShareMiB: pick(0, 0, 1, 20*gib, job.MostShareMiB),
			Indexes: cards[random.IntN(len(cards))],
		},
		Count: pick(1, 1, 3, math.MaxInt), Slots: pick(0, 0, 1, math.MaxInt),
		IsHold: random.IntN(5) == 0, Together: random.IntN(3) == 0, CollectsElsewhere: random.IntN(4) == 0,
		Since: times[random.IntN(4)], Submitted: times[pick(0, 2, 3, 4, 4, 4, 4)],
		Collected: uuids(cards[random.IntN(len(cards))]), Yield: [][]string{nil, nil, {"dan"}, {"eve"}}[random.IntN(4)],
	}
}

func TestOddTicketsGiveNoCardTwice(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	s := scene{cards: 4, outsiders: on(3), running: []running{{name: "dan", on: on(1), priority: job.Low}, {name: "eve", on: on(2)}}}
	for range 300 {
		s.rules.MaxGPUsPerUser = random.IntN(3)
		snapshot, before := s.snapshot(), s.snapshot()
		for id := range 1 + random.IntN(6) {
			text, _ := json.Marshal(oddTicket(random, id))
			ticket, isSound := hostdir.ParseTicket(text, 0)
			if !isSound {
				t.Fatalf("a host would pass over %s", text)
			}
			snapshot.Queue.Tickets = append(snapshot.Queue.Tickets, ticket)
		}
		got := cardsOf(Plan{planOf(snapshot, waiting{name: "ann", count: 4})})
		switch {
		case got != "-" && got != "0" && got != "1" && got != "0 1" && got != "1 0":
			t.Fatalf("got %s behind %+v", got, snapshot.Queue.Tickets)
		case len(Queue(snapshot)) != len(snapshot.Queue.Tickets):
			t.Fatalf("the queue shows %+v of %+v", Queue(snapshot), snapshot.Queue.Tickets)
		case !reflect.DeepEqual(snapshot.GPUs, before.GPUs) || !reflect.DeepEqual(snapshot.Queue.Claims, before.Queue.Claims):
			t.Fatalf("the snapshot was changed, with %+v", snapshot.Queue.Tickets)
		}
	}
}
