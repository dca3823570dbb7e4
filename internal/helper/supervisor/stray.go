//go:build linux

package supervisor

import (
	"slices"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/job"
)

const (
	// workingPercent is more than the opening of a context keeps a card busy.
	workingPercent = 20
	// bareDriverMiB is the most that a card shows in use with nothing on it that could keep it busy.
	bareDriverMiB = 512
)

// hasStrayed reports whether a job computes on a card that it was not given. Frameworks open a context
// on a card only to ask about it, so a process that has no more than that counts only if it is seen to work.
func hasStrayed(snapshot gpuprobe.Snapshot, jobID string) bool {
	memoryOn := map[string]int{}
	for _, stray := range snapshot.Strays[jobID] {
		if stray.MemoryMiB > job.ContextMiB {
			return true
		}
		memoryOn[stray.UUID] += stray.MemoryMiB
	}
	return slices.ContainsFunc(snapshot.GPUs, func(gpu gpuprobe.GPU) bool {
		ownMiB, isOnIt := memoryOn[gpu.UUID]
		return isOnIt && gpu.Utilization != nil && *gpu.Utilization >= workingPercent && isOnlyWorker(snapshot, gpu, jobID, ownMiB)
	})
}

// isOnlyWorker reports whether the card's load can only be that of the stray job. A colleague's claim with no process makes none.
func isOnlyWorker(snapshot gpuprobe.Snapshot, gpu gpuprobe.GPU, jobID string, ownMiB int) bool {
	for id, strays := range snapshot.Strays {
		if id != jobID && slices.ContainsFunc(strays, func(stray gpuprobe.Stray) bool { return stray.UUID == gpu.UUID }) {
			return false
		}
	}
	hasOthers := len(gpu.MemoryByJob) > 0 || slices.Contains(gpu.Tenants, "")
	return !hasOthers && gpu.MemoryUsedMiB != nil && *gpu.MemoryUsedMiB-ownMiB <= bareDriverMiB
}
