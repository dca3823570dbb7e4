package placement

import (
	"testing"

	"github.com/fleet/fleet/internal/job"
)

func TestPerGPUPutsNoMoreOnACardThanFit(t *testing.T) {
	for _, c := range []struct {
		name                      string
		cardMiB, perGPU, memoryGB int
		isExclusive               bool
		want                      int
	}{
		{"by memory", 24564, 12, 6, false, 4},
		{"by per_gpu", 24564, 3, 6, false, 3},
		{"what is left over is too little", 81559, 12, 7, false, 11},
		{"no memory is stated", 24564, 12, 0, false, 12},
		{"a card that only just fits", 46068, 2, 48, false, 1},
		{"exclusive mode", 24564, 12, 0, true, 1},
	} {
		h := host("f")
		h.Snapshot.GPUs[0].MemoryTotalMiB, h.Snapshot.GPUs[0].IsExclusive = &c.cardMiB, c.isExclusive
		spec := job.Spec{Needs: job.Needs{GPUs: 1, PerGPU: c.perGPU, MemoryMiB: c.memoryGB * gib}}
		plan := Place([]Host{h}, spec, Policy{PerHost: 99, Ticket: "sweep"})[0]
		if plan.Room != c.want || RoomWhenIdle(h.Snapshot, spec, 99) != c.want || plan.Assignments[0].Fraction != 1/float64(c.want) {
			t.Errorf("%s: %d start, each with %.2f of the card; want %d", c.name, plan.Room, plan.Assignments[0].Fraction, c.want)
		}
	}
}
