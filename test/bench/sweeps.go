package main

import (
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/fleet/fleet/test/lab"
)

func init() { register("sweeps", 64, measureSweeps) }

func measureSweeps(b *bench) {
	measureEqualSweeps(b)
	measureJobBehindSweep(b)
}

func (b *bench) bootForTurns(cards int) *lab.Host {
	host := b.boot(1, lab.HostSpec{GPUs: cards}, 0)[0]
	b.recordTurns(host)
	b.warmUp(host, "alice", "bob")
	return host
}

func measureEqualSweeps(b *bench) {
	const title = "two equal sweeps of 48 one-second tasks on 4 cards"
	fmt.Fprintln(os.Stderr, title, "...")
	host := b.bootForTurns(4)
	first := work{person: "alice", name: "first", cards: 1, lengths: about(time.Second, 48)}
	second := work{person: "bob", name: "second", cards: 1, lengths: first.lengths}
	b.succeed(first.viaFleet(b, host))
	b.succeed(second.viaFleet(b, host))
	bothWait := time.Now()

	// Only while both have a task waiting is there anything to share out.
	left := map[string]int{first.name: len(first.lengths), second.name: len(second.lengths)}
	starts := map[string]int{}
	for _, t := range b.awaitTurns(host, first, second) {
		if t.began.After(bothWait) && left[first.name] > 0 && left[second.name] > 0 {
			starts[t.name]++
		}
		left[t.name]--
	}
	lesser := 100 * float64(min(starts[first.name], starts[second.name])) / float64(starts[first.name]+starts[second.name])
	b.target(title+": starts while both wait", fmt.Sprintf("%d and %d: %.0f %%", starts[first.name], starts[second.name], lesser),
		"at least 40 % each", lesser >= 40)
}

func measureJobBehindSweep(b *bench) {
	const title, taskLength, jobs = "a 2-card job behind a sweep of two-second tasks on 4 cards", 2 * time.Second, 5
	fmt.Fprintln(os.Stderr, title, "...")
	host := b.bootForTurns(4)
	sweep := work{person: "alice", name: "sweep", cards: 1, lengths: about(taskLength, 200)}
	b.succeed(sweep.viaFleet(b, host))
	var waits timing
	for n := range jobs {
		time.Sleep(taskLength) // the sweep has all cards again
		pair := work{person: "bob", name: fmt.Sprint("pair", n), cards: 2, lengths: []time.Duration{time.Second}}
		submit := pair.viaFleet(b, host)
		submitted := time.Now()
		b.succeed(submit)
		waits.times = append(waits.times, turnsOf(pair.name, b.awaitTurns(host, pair))[0].began.Sub(submitted))
	}
	b.must(host.Close()) // the rest of the sweep would disturb the next row
	slices.Sort(waits.times)
	b.target(title, waits.describeWorst(), "within two task lengths", waits.worst() <= 2*taskLength)
}
