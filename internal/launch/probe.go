package launch

import (
	"cmp"
	"context"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/placement"
	"github.com/fleet/fleet/remote"
)

// probeUntilEnough returns when the hosts that have answered have room for all jobs, or none is left to answer.
func (p *pipeline) probeUntilEnough(ctx context.Context) {
	var indexes []int
	for i, h := range p.hosts {
		if h.mayProbe() {
			indexes = append(indexes, i)
			h.err, h.probeFailed = hosts.ErrLate, true
		}
	}
	p.survey.Ask(ctx, indexes, func(ctx context.Context, i int, copied *hosts.Host) (gpuprobe.Snapshot, error) {
		return p.hosts[i].probe(ctx, copied)
	})
	p.survey.Await(p.hasEnoughRoom)
}

// probe works on host, which is h's own or a survey's copy of it.
func (h *hostLaunch) probe(ctx context.Context, host *hosts.Host) (gpuprobe.Snapshot, error) {
	p := h.pipeline
	conn, err := host.Connect(ctx)
	if err != nil {
		return gpuprobe.Snapshot{}, err
	}
	if len(p.hosts) == 1 && !h.wasProbed.Swap(true) { // there is none to choose, and it has not been found full
		p.expect(host, conn)
	}
	err = hosts.CheckData(ctx, conn, p.Spec.Data)
	if p.scheduler != nil && hosts.LacksData(err) {
		host.Warn(hosts.WarningOfLoginNode(err))
	} else if err != nil {
		return gpuprobe.Snapshot{}, err
	}
	if p.scheduler != nil { // it has room for every job, in its queue
		return gpuprobe.Snapshot{Login: p.scheduler.Cluster().Login}, nil
	}
	snapshot, err := host.Probe(ctx, p.Probe)
	hasStandIn := false
	if err == nil && snapshot.Docker != nil && p.Spec.InContainer() {
		unfit := p.checkWithoutDocker(ctx, conn, snapshot.Docker, p.Spec.TakesAnyEngine())
		hasStandIn = unfit == nil
		snapshot.Docker = cmp.Or(unfit, snapshot.Docker)
	}
	h.hasStandIn.Store(hasStandIn)
	return snapshot, err
}

// needsDocker reports whether the jobs can run on this host only if Docker can be used there.
func (h *hostLaunch) needsDocker() bool {
	return h.pipeline.Spec.InContainer() && !h.hasStandIn.Load()
}

// mayProbe reports whether the host may be asked (again). One that never answered may have refused the
// login, but one that has answered and then dropped out may come back while the launch waits.
func (h *hostLaunch) mayProbe() bool {
	hasAnswered := h.snapshot.Login != ""
	return !h.wasTold && (h.err == nil || hasAnswered && (h.probeFailed || remote.IsUnreachable(h.err)))
}

func (h *hostLaunch) noteProbe(snapshot gpuprobe.Snapshot, err error) {
	p := h.pipeline
	h.err, h.isLeftOut = err, false
	if remote.IsUnreachable(err) {
		h.dropConnection()
	}
	if err == nil {
		h.snapshot = snapshot
		h.lacksDocker = h.needsDocker() && snapshot.Docker != nil
	}
	switch {
	case err != nil || !h.lacksDocker:
	case p.Policy.Strategy == placement.Best:
		h.err = hosts.Skip(snapshot.Docker)
	case h.roomWhenIdle() > 0: // it was to be filled
		h.err = snapshot.Docker
	}
	h.probeFailed = h.err != nil
}

// isOpen reports whether jobs may be placed on the host.
func (h *hostLaunch) isOpen() bool { return h.err == nil && !h.wasTold && h.snapshot.Login != "" }

func (p *pipeline) needs() gpuprobe.Request { return placement.RequestOf(p.Spec.Needs) }

// jobsLeft is how many more jobs the policy allows.
func (p *pipeline) jobsLeft() int {
	left := p.Policy.Jobs
	for _, h := range p.hosts {
		left -= len(h.jobs)
	}
	return left
}

// openRoom is how many jobs fit on the hosts whose launch lock was not found held.
func (p *pipeline) openRoom() (jobs int) {
	for _, h := range p.hosts {
		if h.isOpen() && !h.WasLocked {
			jobs += h.place(p.Policy.PerHost).Room
		}
	}
	return jobs
}

// hasEnoughRoom reports whether the jobs can be placed without the hosts that have yet to answer.
func (p *pipeline) hasEnoughRoom() bool {
	awaitsFirst := p.Policy.NeedsFirstHost && p.survey.IsPending(0)
	return !awaitsFirst && p.openRoom() >= p.jobsLeft()
}

// choose places the jobs that are left, and returns the hosts that get some.
func (p *pipeline) choose() (chosen []*hostLaunch) {
	open := p.where((*hostLaunch).isOpen)
	if len(open) == 0 {
		return nil
	}
	candidates := make([]placement.Host, len(open))
	for i, h := range open {
		candidates[i] = placement.Host{Snapshot: h.snapshot, Person: h.person(), LastResort: h.WasLocked}
	}
	policy := p.Policy
	policy.Jobs = p.jobsLeft()
	plan := placement.Place(candidates, p.hosts[0].demand(), policy)
	lacksFirst := policy.NeedsFirstHost && !p.hosts[0].isOpen()
	for i, h := range open {
		h.plan = plan[i]
		if len(h.plan.Assignments) > 0 && !lacksFirst {
			h.member = len(chosen)
			chosen = append(chosen, h)
		}
	}
	return chosen
}

// place plans up to so many jobs on this host alone.
func (h *hostLaunch) place(jobs int) placement.HostPlan {
	return h.placeLike(h.demand(), jobs)
}

func (h *hostLaunch) placeLike(spec job.Spec, jobs int) placement.HostPlan {
	if h.pipeline.scheduler != nil {
		spec.Needs = job.Needs{}
	}
	policy := placement.Policy{PerHost: jobs, Limits: h.pipeline.Policy.Limits, Ticket: h.pipeline.Policy.Ticket}
	return placement.Place([]placement.Host{{Snapshot: h.snapshot}}, spec, policy)[0]
}

// mayYetFit reports whether waiting can help: it cannot for cards that no host has.
func (p *pipeline) mayYetFit() bool {
	room := 0
	for i, h := range p.hosts {
		jobs := 0
		if h.mayProbe() && h.snapshot.Login != "" && !h.lacksDocker {
			jobs = h.roomWhenIdle()
		}
		if i == 0 && jobs == 0 && p.Policy.NeedsFirstHost {
			return false
		}
		room += jobs
	}
	if p.Policy.AllOrNone {
		return room >= p.Policy.Jobs
	}
	return room > 0
}
