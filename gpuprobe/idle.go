package gpuprobe

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleet/fleet/internal/hostdir"
)

// isAtRest is false for a card whose use cannot be read.
func (gpu GPU) isAtRest() bool {
	return len(gpu.Holders) > 0 && gpu.Utilization != nil && *gpu.Utilization == 0 && gpu.MemoryUsedMiB != nil
}

// After returns s with the idle times that follow from an earlier probe of the host. A card has been idle between two probes
// if both find it at rest, with the same jobs and the same memory in use: the driver tells only of the last second.
func (s Snapshot) After(before Snapshot) Snapshot {
	s.GPUs = slices.Clone(s.GPUs)
	for i, gpu := range s.GPUs {
		at := slices.IndexFunc(before.GPUs, func(other GPU) bool { return other.UUID == gpu.UUID })
		if at < 0 {
			continue
		}
		was := before.GPUs[at]
		s.GPUs[i].IdleSince = time.Time{}
		if gpu.isAtRest() && was.isAtRest() && *gpu.MemoryUsedMiB == *was.MemoryUsedMiB && slices.Equal(gpu.Tenants, was.Tenants) {
			s.GPUs[i].IdleSince = cmp.Or(was.IdleSince, before.Queue.Now)
		}
	}
	return s
}

func parseSamples(s section) (samples []hostdir.Sample) {
	for _, line := range s.lines {
		if sample, ok := hostdir.ParseSample([]byte(line)); ok {
			samples = append(samples, sample)
		}
	}
	return samples
}

// addIdleTimes takes them from the supervisors of the jobs that have the cards, which is all that one probe can know.
func (cl *classifier) addIdleTimes(samples []hostdir.Sample) {
	for i := range cl.snapshot.GPUs {
		gpu := &cl.snapshot.GPUs[i]
		for _, sample := range samples {
			if gpu.isAtRest() && sample.IsFresh(cl.host.now) && slices.Contains(gpu.Tenants, sample.Job) {
				gpu.IdleSince = earlier(gpu.IdleSince, sample.IdleSince[gpu.UUID])
			}
		}
	}
}

// earlier passes over a time that is zero.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
