//go:build linux

package admit

import (
	"slices"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/job"
)

// describeCards adds to each assignment what its job's record is to say of the cards.
func describeCards(assignments []job.Assignment, gpus []gpuprobe.GPU) {
	for i := range assignments {
		for _, gpu := range gpus {
			if slices.Contains(assignments[i].GPUUUIDs, gpu.UUID) {
				card := job.Card{Index: gpu.Index, UUID: gpu.UUID, Model: gpu.Model, Driver: gpu.Driver}
				assignments[i].Cards = append(assignments[i].Cards, card)
			}
		}
	}
}
