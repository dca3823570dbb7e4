package web

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/placement"
	"github.com/fleet/fleet/internal/report"
)

func fullMetrics() string {
	glance := report.Glance{
		Seen: time.Unix(300, 0),
		Snapshot: gpuprobe.Snapshot{
			CPUPercent: new(12.5), MemoryPercent: new(50.0),
			Partitions: []gpuprobe.Partition{{Name: "gpu", Model: "a100", Free: 1, Total: 4}},
			GPUs: []gpuprobe.GPU{
				{Index: 0, State: gpuprobe.Unusable, Slices: []int{2}},
				{Index: 1, State: gpuprobe.Unknown},
				{
					Index: 2, State: gpuprobe.Busy, Utilization: new(40), MemoryUsedMiB: new(1), MemoryTotalMiB: new(81920), IdleSince: time.Unix(200, 0),
					Holders: []gpuprobe.Holder{{User: "a\"b\\c\nd\xff", Since: time.Unix(100, 0)}, {User: "a\"b\\c\nd\xfe"}},
				},
			},
		},
		Jobs: []job.Job{{User: "ann", State: job.Running}, {User: "ann", State: job.Running}, {User: "ann", State: job.Done}},
		Queue: []placement.Standing{
			{Ticket: hostdir.Ticket{User: "bob", Count: 5, Since: time.Unix(60, 0)}},
			{Ticket: hostdir.Ticket{User: "bob", Count: 1, Since: time.Unix(50, 0)}},
		},
	}
	stale := glance
	stale.IsStale = true
	return string(metrics([]hosts.Result[report.Glance]{{Host: "up", Value: glance}, {Host: "down", Value: stale}}))
}

func TestMetrics(t *testing.T) {
	text := fullMetrics()
	for part, want := range map[string]int{
		`fleet_host_up{host="down"} 0` + "\n":                                        1,
		`fleet_host_cpu_utilization_ratio{host="up"} 0.125` + "\n":                   1,
		`fleet_gpu_utilization_ratio{host="up",gpu="2"} 0.4` + "\n":                  1,
		`fleet_gpu_memory_total_bytes{host="up",gpu="2"} 85899345920` + "\n":         1,
		`fleet_gpu_state{host="up",gpu="1",state="free"} 0` + "\n":                   1,
		`fleet_gpu_state{host="up",gpu="1",state="unknown"} 1` + "\n":                1,
		`fleet_gpu_holder_info{host="up",gpu="2",user="a\"b\\c\nd?"} 1` + "\n":       1,
		`fleet_gpu_held_since_timestamp_seconds{host="up",gpu="2"} 100` + "\n":       1,
		`fleet_gpu_idle_since_timestamp_seconds{host="up",gpu="2"} 200` + "\n":       1,
		`fleet_jobs_running{host="up",user="ann"} 2` + "\n":                          1,
		`fleet_jobs_waiting{host="up",user="bob"} 6` + "\n":                          1,
		`fleet_queue_oldest_timestamp_seconds{host="up"} 50` + "\n":                  1,
		`fleet_partition_free_gpus{host="up",partition="gpu",model="a100"} 1` + "\n": 1,

		`host="down"`: 2, `gpu="0"`: 0, "fleet_gpu_utilization_ratio{": 1,
	} {
		if got := strings.Count(text, part); got != want {
			t.Errorf("%q is %d times in:\n%s", part, got, text)
		}
	}
}

func TestTheManualListsTheMetrics(t *testing.T) {
	manual, err := os.ReadFile("../../docs/web.md")
	if err != nil {
		t.Fatal(err)
	}
	names := func(text string) []string {
		return slices.Compact(slices.Sorted(slices.Values(regexp.MustCompile(`fleet_\w+`).FindAllString(text, -1))))
	}
	got, want := names(string(manual)), names(fullMetrics())
	if !slices.Equal(got, want) {
		t.Errorf("it has %v, want %v", got, want)
	}
}
