package placement

import (
	"cmp"
	"slices"

	"github.com/fleet/fleet/gpuprobe"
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
	if plan.Shortfall != "" {
		return plan, nil
	}
	if spec.Needs.GPUs == 0 {
		own.starts = make([]start, policy.PerHost)
	} else {
		p := newPass(snapshot, own)
		p.runUntil(func(*waiter) bool { return !slices.Contains(p.waiting, own) })
		plan.Place = slices.Index(p.served, own) + 1
		plan.CouldCollect, plan.Expected = own.couldCollect, own.expected
		plan.Collected = own.kept(p)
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

// kept returns the UUIDs of the cards that w is to keep until it starts.
func (w *waiter) kept(p *pass) (uuids []string) {
	for _, c := range w.collected {
		uuids = append(uuids, c.UUID)
	}
	if len(w.starts) > 0 && w.mayCollect(p.Now) {
		return uuidsOf(w.starts[0].gpus)
	}
	return uuids
}

// RoomWhenIdle returns how many jobs would fit on a host if nobody held its cards, up to most.
func RoomWhenIdle(snapshot gpuprobe.Snapshot, spec job.Spec, most int) int {
	needs := spec.Needs
	switch {
	case Barred(snapshot, spec) != "":
		return 0
	case needs.GPUs == 0:
		return most
	}
	cards, perCard := 0, max(needs.PerGPU, 1)
	for _, gpu := range snapshot.GPUs {
		if gpu.State == gpuprobe.Unusable || !isOfKind(gpu, needs) {
			continue
		}
		cards++
		if needs.ShareMiB > 0 && !gpu.IsExclusive {
			perCard = max(capacity(gpu)/(needs.ShareMiB+job.ContextMiB), perCard)
		}
	}
	if limit := snapshot.Queue.Rules.MaxGPUsPerUser; limit > 0 {
		cards = min(cards, limit)
	}
	return min(cards/needs.GPUs*perCard, most)
}
