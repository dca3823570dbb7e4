package placement

import (
	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/job"
)

// JobsPerCard returns how many jobs with these needs fit on a card that they have to themselves.
func JobsPerCard(gpu gpuprobe.GPU, needs job.Needs) int {
	if needs.ShareMiB > 0 && !gpu.IsExclusive {
		return max(capacity(&gpu)/(needs.ShareMiB+job.ContextMiB), 1)
	}
	return siblingsPerCard(&gpu, needs)
}

// siblingsPerCard returns how many jobs of one batch go on a card by per_gpu. Each needs the memory that the batch asks of a card.
func siblingsPerCard(gpu *gpuprobe.GPU, needs job.Needs) int {
	if gpu.IsExclusive || needs.PerGPU < 2 {
		return 1
	}
	if needs.MemoryMiB == 0 || gpu.MemoryTotalMiB == nil {
		return needs.PerGPU
	}
	// A card sold as 24 GB reports 24,564 MiB, and is as large as four of 6 GB.
	const gibMiB = 1024
	sizeMiB := (*gpu.MemoryTotalMiB + gibMiB - 1) / gibMiB * gibMiB
	return max(min(sizeMiB/needs.MemoryMiB, needs.PerGPU), 1)
}

// LargestShare returns the most MiB that each of so many jobs may state, and all still fit on a card; 0 if they cannot.
func LargestShare(gpu gpuprobe.GPU, jobs int) int { return max(capacity(&gpu)/jobs-job.ContextMiB, 0) }
