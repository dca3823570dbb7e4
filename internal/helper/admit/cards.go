//go:build linux

package admit

import (
	"os"
	"slices"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/job"
)

// describeCards adds to each assignment how its job gets the cards, and what its record is to say of them.
func describeCards(assignments []job.Assignment, snapshot gpuprobe.Snapshot) {
	for i := range assignments {
		assignments[i].Access = snapshot.AccessTo(assignments[i].GPUUUIDs)
		assignments[i].InheritedAccess = snapshot.AccessTo(assignments[i].Inherited)
		if len(assignments[i].Access.ToolkitIDs) < len(snapshot.GPUs) {
			assignments[i].AllGPUs = false // that is a request to NVIDIA's toolkit
		}
		for _, gpu := range snapshot.GPUs {
			if slices.Contains(assignments[i].GPUUUIDs, gpu.UUID) {
				card := job.Card{Index: gpu.Index, UUID: gpu.UUID, Model: gpu.Model, Driver: gpu.Driver, Parent: gpu.Parent}
				assignments[i].Cards = append(assignments[i].Cards, card)
			}
		}
	}
}

func hasFile(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
