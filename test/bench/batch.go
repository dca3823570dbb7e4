package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/test/lab"
)

func init() { register("batch", 60, measureBatch) }

// oneSecond tells when it began, and fails if another task has the card.
const oneSecond = `echo began $EPOCHREALTIME; flock -n /tmp/card-$CUDA_VISIBLE_DEVICES sleep 1 && echo slept`

// busySpan returns the time from the first task's start to the last one's end.
func busySpan(logs string) time.Duration {
	first, last := math.Inf(1), 0.0
	for line := range strings.Lines(logs) {
		var began float64
		if _, err := fmt.Sscanf(line, "began %f", &began); err == nil {
			first = min(first, began)
			last = max(last, began)
		}
	}
	return time.Duration((last - first + 1) * float64(time.Second))
}

func measureBatch(b *bench) {
	const work, cards, tasks = "`batch` of 200 one-second tasks on 8 cards, 40 ms", 8, 200
	hosts := b.boot(1, lab.HostSpec{GPUs: cards}, roundTrip)
	p := b.project()
	p.write("train.py", []byte("print('a project has some code')\n"))
	p.write("sweep.toml", fmt.Appendf(nil, "command = '%s {n}'\n[matrix]\nn = %s\n", oneSecond, numberList(tasks)))
	results := filepath.Join(p.dir, "results")

	loops := fmt.Sprintf("for CUDA_VISIBLE_DEVICES in $(seq %d); do for n in $(seq %d); do %s; done & done; wait", cards,
		tasks/cards, oneSecond)
	var span timing
	times := b.race(work, 3,
		contender{name: "fleet", cold: true, command: func() *exec.Cmd {
			hosts[0].Run(b, login, "rm -rf .fleet /tmp/card-*")
			b.must(os.RemoveAll(results))
			return p.fleet(hosts, "batch", "sweep.toml")
		}, check: func(string) error {
			logs, err := p.in(command("sh", "-c", "cat results/sweep/*/fleet.log")).Output()
			span.times = append(span.times, busySpan(string(logs)))
			return errors.Join(err, expectCount("slept", tasks)(string(logs)))
		}},
		contender{name: "the floor, a loop a card", cold: true, runs: 1, check: expectCount("slept", tasks), command: func() *exec.Cmd {
			return floorOn(names(hosts), loops)
		}},
	)
	inUse := func(t timing) float64 { return 100 * tasks / cards / t.median().Seconds() }
	slices.Sort(span.times)
	b.target(work+": first start to last end", fmt.Sprintf("%s: cards in use %.1f %%", brief(span.median()), inUse(span)),
		"at least 90 %", inUse(span) >= 90)
	measured := fmt.Sprintf("%s: %.1f %%; the floor %.1f %%", brief(times[0].median()), inUse(times[0]), inUse(times[1]))
	b.target("the same, with connecting, upload and fetch", measured, "at least 90 %", inUse(times[0]) >= 90)
}
