//go:build linux

package supervisor

import (
	"testing"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/job"
)

func TestLookingAtACardIsNotComputingOnIt(t *testing.T) {
	for _, c := range []struct {
		name             string
		ann, bob         []int // the MiB of each of their stray processes
		percent, restMiB int
		card             gpuprobe.GPU
		want             bool
	}{
		{name: "a model", ann: []int{9000}, want: true},
		{name: "a model beside a colleague's", ann: []int{9000}, card: gpuprobe.GPU{MemoryByJob: map[string]int{"cat": 9000}}, want: true},
		{name: "a small model at work", ann: []int{700}, percent: 35, want: true},
		{name: "also on a card whose job has yet to use it", ann: []int{700}, percent: 35, card: gpuprobe.GPU{Tenants: []string{"cat"}}, want: true},
		{name: "a context", ann: []int{520}, percent: 3},
		{name: "a context for each of its workers", ann: []int{520, 520, 520, 520}},
		{name: "a context beside a job at work", ann: []int{520}, percent: 100, card: gpuprobe.GPU{MemoryByJob: map[string]int{"cat": 300}}},
		{name: "a context beside an outsider at work", ann: []int{520}, percent: 100, card: gpuprobe.GPU{Tenants: []string{""}}},
		{name: "a context beside a desktop or a hidden process", ann: []int{520}, percent: 100, restMiB: 900},
		{name: "a context beside another stray", ann: []int{520}, bob: []int{400}, percent: 100},
		{name: "another job's model", bob: []int{9000}, percent: 100},
	} {
		snapshot := gpuprobe.Snapshot{Strays: map[string][]gpuprobe.Stray{}}
		used := c.restMiB
		for id, sizes := range map[string][]int{"ann": c.ann, "bob": c.bob} {
			for _, size := range sizes {
				snapshot.Strays[id] = append(snapshot.Strays[id], gpuprobe.Stray{UUID: "u", MemoryMiB: size})
				used += size
			}
		}
		c.card.UUID, c.card.Utilization, c.card.MemoryUsedMiB = "u", &c.percent, &used
		snapshot.GPUs = []gpuprobe.GPU{c.card}
		if got := hasStrayed(snapshot, "ann"); got != c.want {
			t.Errorf("%s: got %t", c.name, got)
		}
	}
}

func TestAJobIsSampledOftenWhileItMayTurnToAnotherCard(t *testing.T) {
	for _, c := range []struct {
		name      string
		spec      job.Spec
		ran       time.Duration
		isLooking bool
		want      time.Duration
	}{
		{"as it starts up", job.Spec{}, time.Minute, false, closeSample},
		{"later", job.Spec{}, time.Hour, false, routineSample},
		{"with a context on another card", job.Spec{}, time.Hour, true, closeSample},
		{"a low job", job.Spec{Priority: job.Low, Assigned: job.Assignment{GPUUUIDs: []string{"u"}}}, time.Hour, false, closeSample},
	} {
		if got := longestPause(c.spec, c.ran, c.isLooking); got != c.want {
			t.Errorf("%s: got %s", c.name, got)
		}
	}
}
