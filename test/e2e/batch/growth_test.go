//go:build linux

package batch_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

// BenchmarkGrowth reports what ten times the tasks cost, in the client's time and
// memory: 10 is linear. The cards are busy, so that the tasks stay in the queue.
func BenchmarkGrowth(b *testing.B) {
	hosts := lab.Start(b, lab.HostSpec{GPUs: 1}, lab.HostSpec{GPUs: 1})
	for _, host := range hosts {
		host.StartProcess(b, "bob", 0, "python", 300)
	}
	steps := []struct{ name, flag string }{{"submit", "--detach"}, {"list", "--status"}, {"resume", "--detach"}}
	measure := func(count int) (seconds, megabytes []float64) {
		alice := newProject(b, "alice", "command = 'echo {n}'"+numbers(count), hosts...)
		for _, step := range steps {
			cmd, began := alice.Command("batch", "b.toml", step.flag), time.Now()
			var output strings.Builder
			cmd.Stdout, cmd.Stderr = &output, &output
			if err := cmd.Start(); err != nil {
				b.Fatal(err)
			}
			peak := user.PeakMemory(cmd.Process)
			if err := cmd.Wait(); err != nil {
				b.Fatalf("%v: %s", err, &output)
			}
			seconds = append(seconds, time.Since(began).Seconds())
			megabytes = append(megabytes, float64(<-peak)/1e6)
		}
		for _, host := range hosts {
			host.Run(b, "alice", "mv .fleet \"$(mktemp -d)\"")
		}
		return seconds, megabytes
	}
	for b.Loop() {
		fewSeconds, fewMegabytes := measure(1000)
		seconds, megabytes := measure(10_000)
		for i, step := range steps {
			b.ReportMetric(seconds[i], step.name+"-s")
			b.ReportMetric(seconds[i]/fewSeconds[i], step.name+"-time-ratio")
			b.ReportMetric(megabytes[i]/fewMegabytes[i], step.name+"-memory-ratio")
			if seconds[i] > 12*fewSeconds[i] || megabytes[i] > 12*fewMegabytes[i] {
				b.Errorf("%s grows faster than the number of tasks", step.name)
			}
		}
	}
}

// BenchmarkGap reports the median time from one bare task's end to the next one's start on the same card.
func BenchmarkGap(b *testing.B) {
	const count = 21
	host := lab.Start(b, lab.HostSpec{GPUs: 1})[0]
	alice := newProject(b, "alice", "command = 'date +%s%N >>/tmp/times'"+numbers(count), host)
	for b.Loop() {
		alice.OK("batch", "b.toml", "--fresh")
		gaps := `tail -n ` + strconv.Itoa(count) + ` /tmp/times | awk 'NR > 1 { print ($1 - last) / 1e6 } { last = $1 }' | sort -n`
		median, err := strconv.ParseFloat(strings.Fields(host.Run(b, "root", gaps))[count/2], 64)
		if err != nil {
			b.Fatal(err)
		}
		b.ReportMetric(median, "gap-ms")
	}
}
