package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/fleet/fleet/test/lab"
)

func init() { register("waiting", 68, measureWaiting) }

var hugeBatch = waiter{"a batch of 100,000 tasks", func(b *bench, host *lab.Host, w work) {
	p := b.projectOf(w.person, w.name)
	p.write("huge.toml", fmt.Appendf(nil, "command = 'echo {a} {b}'\n[matrix]\na = %s\nb = %s\n", numberList(1000), numberList(100)))
	b.succeed(p.fleet([]*lab.Host{host}, "batch", "huge.toml", "--detach"))
}}

func measureWaiting(b *bench) {
	const watched = time.Minute // it has every kind of look at the cards
	type scene struct {
		title  string
		host   *lab.Host
		jobs   int
		before time.Duration
	}
	var scenes []scene
	for _, w := range []struct {
		waiter
		jobs int
	}{{queuedRun, 1}, {hugeBatch, 100_000}} {
		for _, h := range holders {
			host := b.boot(1, lab.HostSpec{GPUs: 1}, 0)[0]
			s := scene{title: fmt.Sprintf("%s that waits behind %s", w.name, h.name), host: host, jobs: w.jobs}
			fmt.Fprintln(os.Stderr, s.title, "...")
			h.take(b, s.host)
			w.wait(b, s.host, next)
			scenes = append(scenes, s)
		}
	}
	time.Sleep(settled)
	for i, s := range scenes {
		scenes[i].before = b.cpuTime(s.host, next.person)
	}
	time.Sleep(watched)
	for _, s := range scenes {
		percent := 100 * (b.cpuTime(s.host, next.person) - s.before).Seconds() / watched.Seconds()
		b.target(s.title, fmt.Sprintf("%.2f %% of a core", percent), "under 1 %", percent < 1)
	}
	for _, s := range scenes {
		b.awaitTicket(s.host, s.jobs)
	}
}

// awaitTicket fails unless a host shows one ticket for so many jobs. A huge batch counts its tasks only now and then.
func (b *bench) awaitTicket(host *lab.Host, jobs int) {
	for began := time.Now(); ; time.Sleep(2 * time.Second) {
		queue, err := fleetOn([]string{host.Name}, "queue", "--json").Output()
		b.must(err)
		var shown struct {
			Hosts []struct{ Tickets []struct{ Count int } }
		}
		b.must(json.Unmarshal(queue, &shown))
		tickets := shown.Hosts[0].Tickets
		if len(tickets) == 1 && tickets[0].Count == jobs {
			return
		}
		if time.Since(began) > 5*time.Minute {
			b.Fatalf("%s should show %d waiting jobs:\n%s", host.Name, jobs, queue)
		}
	}
}

// cpuTime adds up that of a login's processes on a host, and of their children that have ended. There must be some.
func (b *bench) cpuTime(host *lab.Host, login string) (total time.Duration) {
	const tick = 10 * time.Millisecond
	stats := host.Run(b, "root", "for pid in $(pgrep -U "+login+"); do cat /proc/$pid/stat 2>/dev/null || :; done")
	if stats == "" {
		b.Fatalf("nothing of %s's waits on %s", login, host.Name)
	}
	for line := range strings.Lines(stats) {
		afterName := strings.Fields(line[strings.LastIndex(line, ")")+1:])
		for _, field := range afterName[11:15] { // utime, stime, cutime and cstime
			ticks, err := strconv.Atoi(field)
			b.must(err)
			total += time.Duration(ticks) * tick
		}
	}
	return total
}
