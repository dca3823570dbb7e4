package gpuprobe_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/fleet/fleet/gpuprobe"
)

func ExampleRequest_Groups() {
	gpus := []gpuprobe.GPU{
		{Index: 0, Model: "A100", State: gpuprobe.Free},
		{Index: 1, Model: "L40S", State: gpuprobe.Free},
		{Index: 2, Model: "A100", State: gpuprobe.Busy},
		{Index: 3, Model: "A100", State: gpuprobe.Free},
	}
	for _, group := range (gpuprobe.Request{Count: 2}).Groups(gpus) {
		fmt.Println(group[0].Index, group[1].Index)
	}
	// Output: 0 3
}

func TestFits(t *testing.T) {
	for _, c := range []struct {
		model, wanted string
		mib, wantedGB int
		want          bool
	}{
		{model: "NVIDIA A100-SXM4-80GB", wanted: "a100", want: true},
		{model: "NVIDIA A100-SXM4-80GB", wanted: "A10"},
		{model: "NVIDIA RTX A1000", wanted: "A100"},
		{model: "NVIDIA A10G", wanted: "A10", want: true},
		{model: "NVIDIA GeForce RTX 4090", wanted: "rtx4090", want: true},
		{model: "NVIDIA GeForce RTX 4090", wanted: "090"},
		{mib: 24564, wantedGB: 24, want: true},
		{mib: 46068, wantedGB: 48, want: true},
		{mib: 11264, wantedGB: 12},
	} {
		request := gpuprobe.Request{Model: c.wanted, MemoryMiB: c.wantedGB << 10}
		if got := request.Fits(gpuprobe.GPU{Model: c.model, MemoryTotalMiB: &c.mib}); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}

func TestGroupsUseEachFreeCardOnceAndLeaveNoGroupUnmade(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	states := []gpuprobe.State{gpuprobe.Free, gpuprobe.Free, gpuprobe.Free, gpuprobe.Busy, gpuprobe.Unknown, gpuprobe.Unusable}
	for range 2000 {
		var gpus []gpuprobe.GPU
		free := map[int]bool{}
		for index := range random.IntN(17) {
			gpu := gpuprobe.GPU{Index: index, Model: fmt.Sprint(random.IntN(3)), State: states[random.IntN(len(states))]}
			gpus = append(gpus, gpu)
			if gpu.State == gpuprobe.Free {
				free[index] = true
			}
		}
		request := gpuprobe.Request{Count: 1 + random.IntN(4)}
		for _, group := range request.Groups(gpus) {
			for _, gpu := range group {
				if !free[gpu.Index] || len(group) != request.Count {
					t.Fatalf("group %v of %v", group, gpus)
				}
				delete(free, gpu.Index)
			}
		}
		if len(free) >= request.Count {
			t.Fatalf("%v are left of %v", free, gpus)
		}
	}
}
