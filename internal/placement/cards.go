package placement

import (
	"slices"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/job"
)

// RequestOf returns the cards that a job needs, in gpuprobe's terms.
func RequestOf(needs job.Needs) gpuprobe.Request {
	return gpuprobe.Request{Count: needs.GPUs, Model: needs.Model, MemoryMiB: needs.MemoryMiB, Indexes: needs.Indexes}
}

// NeedsOf undoes RequestOf.
func NeedsOf(request gpuprobe.Request) job.Needs {
	return job.Needs{GPUs: request.Count, Model: request.Model, MemoryMiB: request.MemoryMiB, Indexes: request.Indexes}
}

// openGroups returns the cards for each job that a host has room for, or why it has room for none.
func openGroups(snapshot gpuprobe.Snapshot, needs job.Needs, policy Policy) (groups [][]gpuprobe.GPU, shortfall string) {
	if needs.GPUs == 0 {
		groups = make([][]gpuprobe.GPU, policy.PerHost)
	} else {
		groups = cardGroups(snapshot.GPUs, needs, policy.Siblings)
	}
	if len(groups) == 0 {
		return nil, RequestOf(needs).Shortfall(snapshot.GPUs)
	}
	if overload := snapshot.Overloaded(policy.Limits); overload != "" {
		return nil, overload
	}
	return groups[:min(len(groups), policy.PerHost)], ""
}

// cardGroups gives every card one job before any gets a second.
func cardGroups(gpus []gpuprobe.GPU, needs job.Needs, siblings []string) (groups [][]gpuprobe.GPU) {
	jobsOn := map[string]int{}
	var usable []gpuprobe.GPU
	for _, gpu := range gpus {
		if gpu.State == gpuprobe.Free || hasOnly(gpu, siblings) {
			jobsOn[gpu.UUID] = len(gpu.Tenants)
			gpu.State = gpuprobe.Free
			usable = append(usable, gpu)
		}
	}
	for depth := range max(needs.PerGPU, 1) {
		open := slices.DeleteFunc(slices.Clone(usable), func(gpu gpuprobe.GPU) bool { return jobsOn[gpu.UUID] > depth })
		for _, group := range RequestOf(needs).Groups(open) {
			groups = append(groups, group)
			for _, gpu := range group {
				jobsOn[gpu.UUID]++
			}
		}
	}
	return groups
}

// hasOnly reports whether a card is busy with some of these jobs, and with nothing else.
func hasOnly(gpu gpuprobe.GPU, jobIDs []string) bool {
	isStranger := func(tenant string) bool { return !slices.Contains(jobIDs, tenant) }
	return gpu.State == gpuprobe.Busy && len(gpu.Tenants) > 0 && !slices.ContainsFunc(gpu.Tenants, isStranger)
}

// RoomWhenIdle returns how many jobs would fit on a host if nobody held its cards, up to most.
func RoomWhenIdle(snapshot gpuprobe.Snapshot, needs job.Needs, most int) int {
	if needs.GPUs == 0 {
		return most
	}
	cards := 0
	for _, gpu := range snapshot.GPUs {
		if gpu.State != gpuprobe.Unusable && RequestOf(needs).Fits(gpu) {
			cards++
		}
	}
	return min(cards/needs.GPUs*max(needs.PerGPU, 1), most)
}
