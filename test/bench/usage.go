package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/test/lab"
)

func init() { register("usage", 95, measureUsage) }

func measureUsage(b *bench) {
	const (
		work         = "`usage` of a year of 100,000 jobs, on one host 40 ms away"
		jobs, people = 100_000, 10
		year         = 364 * 24 * time.Hour
	)
	hosts := b.boot(1, lab.HostSpec{}, 40*time.Millisecond)
	const histories = "/var/tmp/fleet/histories"
	b.must(os.MkdirAll(hosts[0].Path(histories), 0o755))
	for person := range people {
		var ledger bytes.Buffer
		for i := range jobs / people {
			started := time.Now().Add(-year + year/(jobs/people)*time.Duration(i)).UTC()
			b.must(json.NewEncoder(&ledger).Encode(hostdir.LedgerEntry{
				Version: hostdir.LedgerVersion, Job: job.NewID(), User: fmt.Sprint("person", person), Project: fmt.Sprint("project", i%30),
				GPUs: 1 + i%4, Fraction: 1, WaitedSeconds: i % 600, Started: started, Ended: started.Add(time.Duration(i%1800) * time.Second),
				Utilization: new(i % 101), PeakMemoryMiB: 1000 + i, State: job.Done,
			}))
		}
		b.must(os.WriteFile(hosts[0].Path(fmt.Sprint(histories, "/person", person)), ledger.Bytes(), 0o644))
	}
	all := names(hosts)
	times := b.race(work, 7,
		contender{
			name: "fleet", check: expectCount("in 100000 jobs", 1),
			command: func() *exec.Cmd { return fleetOn(all, "usage", "--since", "365d") },
		},
		contender{
			name: "`ssh cat` of the ledgers", check: expectCount("\n", jobs),
			command: func() *exec.Cmd { return command("ssh", all[0], "cat "+histories+"/*") },
		},
	)
	measured := fmt.Sprintf("%s; `ssh cat` %s: %.2f x", brief(times[0].median()), brief(times[1].median()), times[0].over(times[1]))
	b.target(work, measured, "under 2 s", times[0].median() < 2*time.Second)
}
