package main

import (
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/fleet/fleet/test/lab"
)

func init() { register("handover", 66, measureHandover) }

// settled is how long a waiter takes to reach its slowest pace of looking at the cards.
const settled = 20 * time.Second

// A holder has a host's one card. take returns the function that frees it, which tells when that was.
type holder struct {
	name  string
	limit time.Duration // for the next job's start
	take  func(b *bench, host *lab.Host) (free func() time.Time)
}

var holders = []holder{
	{"a job of fleet's", time.Second, func(b *bench, host *lab.Host) func() time.Time {
		w := work{person: "alice", name: "holder", cards: 1, lengths: make([]time.Duration, 1)}
		host.Run(b, w.person, "mkfifo /tmp/go")
		b.succeed(b.projectOf(w.person, w.name).fleet([]*lab.Host{host}, "run", "--detach", "--", w.recorded("read -r _ </tmp/go")))
		return func() time.Time {
			host.Run(b, w.person, "echo >/tmp/go")
			return turnsOf(w.name, b.awaitTurns(host, w))[0].ended
		}
	}},
	{"an outsider", 10 * time.Second, func(b *bench, host *lab.Host) func() time.Time {
		stop := host.StartProcess(b, "alice", 0, "python", 4000)
		return func() time.Time {
			freed := time.Now()
			stop()
			return freed
		}
	}},
}

// A waiter is a way to wait for a card.
type waiter struct {
	name string
	wait func(b *bench, host *lab.Host, w work)
}

var (
	queuedRun = waiter{"a queued run", func(b *bench, host *lab.Host, w work) { b.succeed(w.asRun(b, host, "--queue")) }}
	batchTask = waiter{"a batch's task", func(b *bench, host *lab.Host, w work) { b.succeed(w.asBatch(b, host)) }}
	runWait   = waiter{"a `run --wait`", func(b *bench, host *lab.Host, w work) {
		client := w.asRun(b, host, "--wait")
		b.must(client.Start())
		b.atEnd(func() error {
			_ = client.Process.Kill() // it has ended, unless the row has failed
			_ = client.Wait()
			return nil
		})
	}}
)

// next is the job that waits.
var next = work{person: "bob", name: "next", cards: 1, lengths: make([]time.Duration, 1)}

// A handover is one card that is freed for one waiter, on a host of its own.
type handover struct {
	host  *lab.Host
	due   time.Time
	free  func() time.Time
	freed time.Time
}

func measureHandover(b *bench) {
	for _, h := range holders {
		fmt.Fprintf(os.Stderr, "cards that %s frees ...\n", h.name)
		waiters := []waiter{queuedRun, batchTask, runWait}
		var groups [][]*handover
		for _, w := range waiters {
			groups = append(groups, b.setUpHandovers(h, w))
		}
		all := slices.Concat(groups...)
		slices.SortFunc(all, func(a, b *handover) int { return a.due.Compare(b.due) })
		for _, each := range all {
			time.Sleep(time.Until(each.due))
			each.freed = each.free()
		}
		for i, w := range waiters {
			delays := b.delaysOf(groups[i])
			b.target(fmt.Sprintf("a card that %s frees goes to %s", h.name, w.name), delays.describeWorst(),
				fmt.Sprintf("within %g s", h.limit.Seconds()), delays.worst() <= h.limit)
		}
	}
}

// setUpHandovers lets each wait two seconds longer than the one before, so that some just miss a look at the cards.
func (b *bench) setUpHandovers(h holder, w waiter) (handovers []*handover) {
	for n, host := range b.boot(5, lab.HostSpec{GPUs: 1}, 0) {
		b.recordTurns(host)
		free := h.take(b, host)
		w.wait(b, host, next)
		handovers = append(handovers, &handover{host: host, free: free, due: time.Now().Add(settled + time.Duration(n)*2*time.Second)})
	}
	return handovers
}

func (b *bench) delaysOf(handovers []*handover) (delays timing) {
	for _, each := range handovers {
		delay := turnsOf(next.name, b.awaitTurns(each.host, next))[0].began.Sub(each.freed)
		if delay < 0 {
			b.Fatalf("a job started on %s before its card was free", each.host.Name)
		}
		delays.times = append(delays.times, delay)
	}
	slices.Sort(delays.times)
	return delays
}
