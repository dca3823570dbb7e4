package placement

import (
	"cmp"
	"slices"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/grouping"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/lists"
)

// RequestOf returns the cards that a job needs, in gpuprobe's terms.
func RequestOf(needs job.Needs) gpuprobe.Request {
	return gpuprobe.Request{Count: needs.GPUs, Model: needs.Model, MemoryMiB: needs.MemoryMiB, Indexes: needs.Indexes}
}

// NeedsOf undoes RequestOf.
func NeedsOf(request gpuprobe.Request) job.Needs {
	return job.Needs{GPUs: request.Count, Model: request.Model, MemoryMiB: request.MemoryMiB, Indexes: request.Indexes}
}

// roomOn returns the cards for each job that a host has room for, those that need no low job to yield first.
// The plan lacks its assignments.
func roomOn(snapshot gpuprobe.Snapshot, spec job.Spec, policy Policy) (plan HostPlan, starts []start) {
	own := ownWaiter(snapshot.Queue, spec, policy)
	plan.Shortfall = cmp.Or(Barred(snapshot, spec), overLimits(own, snapshot.Queue.Rules))
	if plan.Shortfall != "" || own.left < 1 {
		return plan, nil
	}
	if spec.Needs.GPUs == 0 {
		own.starts = make([]start, policy.PerHost)
	} else {
		p := newPass(snapshot, own)
		p.runThrough(own)
		plan.Place = slices.Index(p.served, own) + 1
		plan.CouldCollect, plan.Expected = own.couldCollect, own.expected
		plan.Collected = own.kept()
	}
	if len(own.starts) == 0 {
		plan.Shortfall = own.reason
		return plan, nil
	}
	if overload := snapshot.Overloaded(policy.Limits); overload != "" {
		return HostPlan{Shortfall: overload, IsOverloaded: true}, nil
	}
	starts = own.starts
	slices.SortStableFunc(starts, func(a, b start) int { return lists.TrueFirst(len(a.yielding) == 0, len(b.yielding) == 0) })
	plan.Room = len(starts)
	for _, s := range starts {
		if len(s.yielding) == 0 {
			plan.RoomNow++
		}
	}
	return plan, starts
}

// RoomWhenIdle returns how many jobs would fit on a host if nobody held its cards, up to most.
func RoomWhenIdle(snapshot gpuprobe.Snapshot, spec job.Spec, most int) int {
	idle := gpuprobe.Snapshot{Queue: hostdir.Queue{Rules: snapshot.Queue.Rules}}
	for _, gpu := range snapshot.GPUs {
		if gpu.State != gpuprobe.Unusable {
			gpu.State, gpu.ForOthers, gpu.Tenants, gpu.HasOutsider = gpuprobe.Free, "", nil, false
			gpu.MemoryUsedMiB, gpu.MemoryByJob = nil, nil
			gpu.Links = nil // they decide which cards a job gets, and not how many jobs fit
			idle.GPUs = append(idle.GPUs, gpu)
		}
	}
	plan, _ := roomOn(idle, spec, Policy{PerHost: most, Ticket: "any"}) // only the jobs of a ticket share by per_gpu
	return plan.Room
}

// mostForOneJob returns how many of these cards one job could have, of the kind that it asks for and whatever their state.
func mostForOneJob(gpus []gpuprobe.GPU, request gpuprobe.Request) int {
	for request.Count = len(gpus); request.Count > 0; request.Count-- {
		if request.JobsOn(lists.Filter(gpus, request.Fits)) > 0 {
			break
		}
	}
	return request.Count
}

// CardsFor returns the best-linked cards for up to so many jobs, whatever their model and state. Those of a lower tier go first.
func CardsFor(gpus []gpuprobe.GPU, count, jobs int, tierOf func(gpuprobe.GPU) int) []gpuprobe.GPU {
	offers := make([]grouping.Offer, len(gpus))
	for i := range gpus {
		offers[i] = gpus[i].Offer(i)
		offers[i].Model, offers[i].Tier = "", tierOf(gpus[i])
	}
	slices.SortStableFunc(offers, func(a, b grouping.Offer) int { return cmp.Compare(a.Tier, b.Tier) })
	return lists.At(gpus, slices.Concat(gpuprobe.LinksOf(gpus).Split(offers, count, jobs)...))
}
