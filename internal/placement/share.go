package placement

import (
	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/job"
)

// JobsPerCard returns how many jobs with these needs fit on a card that they have to themselves.
func JobsPerCard(gpu gpuprobe.GPU, needs job.Needs) int {
	switch {
	case gpu.IsExclusive:
		return 1
	case needs.ShareMiB > 0:
		return max(capacity(&gpu)/(needs.ShareMiB+job.ContextMiB), 1)
	}
	return max(needs.PerGPU, 1)
}

// LargestShare returns the most MiB that each of so many jobs may state, and all still fit on a card; 0 if they cannot.
func LargestShare(gpu gpuprobe.GPU, jobs int) int { return max(capacity(&gpu)/jobs-job.ContextMiB, 0) }
