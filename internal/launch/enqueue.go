package launch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/lists"
	"github.com/fleet/fleet/internal/mesh"
	"github.com/fleet/fleet/internal/mesh/route"
	"github.com/fleet/fleet/internal/placement"
)

// mostQueues is on how many hosts a queued job waits. Each needs its upload.
const mostQueues = 8

// enqueue leaves one job with the hosts that could serve it. The first whose turn comes starts it.
func (p *pipeline) enqueue(ctx context.Context) {
	p.survey.AwaitAll()
	chosen := p.byProspect(p.where((*hostLaunch).couldServe))
	if !p.each(chosen, (*hostLaunch).checkName) {
		p.hasFailed = true
		return
	}
	p.queuedID = job.NewID()
	seen := map[string]bool{}
	chosen = lists.Filter(chosen, func(h *hostLaunch) bool {
		isTwin := seen[h.snapshot.Machine]
		seen[h.snapshot.Machine] = true
		return !isTwin
	})
	if p.Queue.After != nil {
		p.leaveBehind(ctx, chosen, *p.Queue.After)
		return
	}
	// A host that fails gives way to the next, as long as no host can have the job.
	for len(chosen) > 0 && ctx.Err() == nil {
		some := p.linkQueues(ctx, chosen[:min(len(chosen), mostQueues)])
		p.leaveWith(ctx, some)
		if slices.ContainsFunc(some, func(h *hostLaunch) bool { return !h.mayDoElsewhere() }) {
			return
		}
		chosen = lists.Filter(chosen, (*hostLaunch).isOpen)
	}
}

// leaveBehind leaves the job on the hosts of the one that it comes after. No other host can stand in for one that fails.
func (p *pipeline) leaveBehind(ctx context.Context, chosen []*hostLaunch, after job.After) {
	if len(chosen) > 0 && len(chosen) < after.Queues {
		chosen[0].Warn(fmt.Sprintf("%s waits on %d hosts, and this job on only %d of them; it is cancelled on each where %s does not start",
			after.Name, after.Queues, len(chosen), after.Name))
		after.Queues = 0
	}
	queued := *p.Queue
	queued.After = &after
	for _, h := range chosen {
		h.queued = &queued
	}
	p.leaveWith(ctx, chosen)
	p.hasFailed = slices.ContainsFunc(chosen, func(h *hostLaunch) bool { return h.err != nil })
}

func (p *pipeline) leaveWith(ctx context.Context, chosen []*hostLaunch) {
	p.each(chosen, func(h *hostLaunch) error {
		if h.queued == nil {
			h.queued = p.Queue
		}
		if p.DryRun {
			spec := h.newSpec()
			h.jobs = []job.Job{waitingJob(spec, h.plan.Shortfall)}
			h.wasTold = true
			return nil
		}
		if err := h.prepare(ctx); err != nil {
			return err
		}
		defer h.close(ctx)
		h.plan = placement.HostPlan{Assignments: make([]job.Assignment, 1)}
		if err := h.claim(ctx); err != nil {
			return err
		}
		return h.start(ctx)
	})
	p.hasFailed = slices.ContainsFunc(chosen, func(h *hostLaunch) bool { return h.err != nil && !h.mayDoElsewhere() })
}

// checkName refuses a name of the user's choice that a job which runs or waits there has.
func (h *hostLaunch) checkName() error {
	name := h.pipeline.Spec.Name
	waits := slices.ContainsFunc(h.snapshot.Queue.Tickets, func(t hostdir.Ticket) bool { return t.Name == name })
	if name != "" && (waits || h.snapshot.NameTaken(name)) {
		return hint.With(fmt.Errorf("a job called %s is running or waiting there", name), "choose another --name")
	}
	return nil
}

func waitingJob(spec job.Spec, reason string) job.Job {
	j := spec.Job()
	j.Kind = job.KindProcess
	j.WillRunAs = spec.Kind()
	j.Note = reason
	return j
}

// linkQueues returns the hosts that can agree, with no client, on which of them starts the job. The first keeps the token for that.
func (p *pipeline) linkQueues(ctx context.Context, candidates []*hostLaunch) []*hostLaunch {
	keeper := candidates[0]
	keeper.queued = nil
	if len(candidates) == 1 || p.DryRun {
		return candidates
	}
	var place route.Place
	isMade := p.each(candidates[:1], func(h *hostLaunch) error {
		conn, err := h.Connect(ctx)
		if err == nil {
			place, err = mesh.MakeToken(ctx, conn, p.queuedID)
		}
		return h.ExplainDisk(ctx, err)
	})
	if !isMade {
		return nil
	}
	routes := make([]*job.Peer, len(candidates))
	p.each(candidates[1:], func(h *hostLaunch) error {
		h.Step("network", "")
		conn, err := h.Connect(ctx)
		if err != nil {
			return err
		}
		routes[slices.Index(candidates, h)], err = mesh.Reach(ctx, conn, place)
		if errors.Is(err, route.ErrNone) {
			return hosts.Skip(fmt.Errorf("cannot log in to %s", keeper.Target.Name))
		}
		return err
	})
	linked := lists.Filter(candidates, (*hostLaunch).isOpen)
	var unlinked []string
	for _, h := range candidates {
		if hosts.StatusOf(h.err) == hosts.Skipped {
			unlinked = append(unlinked, h.Target.Name)
		}
	}
	if len(unlinked) > 0 {
		keeper.Warn("the job does not wait on " + strings.Join(unlinked, ", ") + ", which cannot log in to this host; run 'fleet keys mesh'")
	}
	for i, h := range candidates {
		token := &job.Token{Dir: place.Dir, Key: "host" + strconv.Itoa(i), Keeper: routes[i], RemoteDir: p.pool.Config.RemoteDir}
		for _, other := range linked {
			if other != h {
				token.Others = append(token.Others, mesh.PeerOf(other.snapshot))
			}
		}
		queued := *p.Queue
		queued.Token, queued.CollectsElsewhere = token, h != keeper
		h.queued = &queued
	}
	return linked
}
