package gpuprobe_test

import (
	"fmt"
	"testing"

	"github.com/fleet/fleet/gpuprobe"
)

func host(freeMiB int, cpu, memory float64, jobs int) gpuprobe.Snapshot {
	return gpuprobe.Snapshot{GPUs: []gpuprobe.GPU{{State: gpuprobe.Free, MemoryTotalMiB: &freeMiB}}, CPUPercent: &cpu, MemoryPercent: &memory, Jobs: jobs}
}

func TestEachMeasureWeighsTheSame(t *testing.T) {
	for want, hosts := range map[string][]gpuprobe.Snapshot{
		"memory [2 1]":              {host(10, 0, 0, 0), host(20, 0, 0, 0)},
		"CPU [2 1]":                 {host(10, 50, 0, 0), host(10, 10, 0, 0)},
		"host memory [2 1]":         {host(10, 0, 50, 0), host(10, 0, 10, 0)},
		"jobs [2 1]":                {host(10, 0, 0, 2), host(10, 0, 0, 1)},
		"two outvote one [2 1]":     {host(9000, 20, 20, 0), host(10, 10, 10, 0)},
		"noise does not vote [1 2]": {host(20, 2, 12, 0), host(10, 1, 11, 0)},
		"past the limit [0 1]":      {host(9000, 81, 0, 0), host(10, 80, 80, 9)},
	} {
		standings := gpuprobe.Rank(hosts, gpuprobe.Request{Count: 1}, gpuprobe.Limits{CPU: 80, Memory: 80})
		if got := fmt.Sprint([]int{standings[0].Rank, standings[1].Rank}); got != want[len(want)-len(got):] {
			t.Errorf("%s: got %s", want, got)
		}
	}
}
