package main

import (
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
	queue, err := p.fleet([]*lab.Host{host}, "queue").Output()
	b.must(err)
	b.must(expectCount("100000", 1)(string(queue)))
}}

func measureWaiting(b *bench) {
	const watched = time.Minute // it has every kind of look at the cards
	type scene struct {
		title  string
		host   *lab.Host
		before time.Duration
	}
	var scenes []scene
	for _, w := range []waiter{queuedRun, hugeBatch} {
		for _, h := range holders {
			s := scene{title: fmt.Sprintf("%s that waits behind %s", w.name, h.name), host: b.boot(1, lab.HostSpec{GPUs: 1}, 0)[0]}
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
