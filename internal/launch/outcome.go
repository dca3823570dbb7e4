package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/placement"
)

// ErrOutranked is why a host that had room is skipped, under the strategy placement.Best.
var ErrOutranked = hosts.Skip(errors.New("another host ranks higher"))

// hasStarted reports whether any host was told to start jobs, and has not been replaced by another.
func (p *pipeline) hasStarted() bool {
	return slices.ContainsFunc(p.hosts, func(h *hostLaunch) bool { return h.wasTold && (len(h.jobs) > 0 || !h.isLeftOut) })
}

func (p *pipeline) outcome(ctx context.Context) Outcome {
	isOver := p.hasStarted() || p.hasFailed
	if p.SkipStragglers && isOver {
		for _, i := range p.survey.Pending() {
			p.hosts[i].Warn(hosts.ErrLate.Error())
		}
	} else {
		late := p.survey.Pending()
		p.survey.AwaitAll()
		for _, i := range late {
			p.hosts[i].plan = p.hosts[i].place(p.Policy.PerHost)
		}
	}
	outcome := Outcome{RolledBack: p.hasFailed && p.Policy.AllOrNone}
	if !isOver {
		outcome.Shortage = p.shortage()
	}
	for _, h := range p.hosts {
		if h.WasLocked {
			h.Warn(hosts.LockWarning)
		}
		outcome.Results = append(outcome.Results, hosts.ResultOf(ctx, h.Host, h.jobs, h.result()))
	}
	return outcome
}

// result returns the host's error, or why it has no jobs.
func (h *hostLaunch) result() error {
	p := h.pipeline
	switch {
	case h.err != nil || h.wasTold:
		return h.err
	case h.plan.Room == 0:
		return hosts.Skip(errors.New(h.plan.Shortfall))
	case p.Group != nil && !p.hasStarted() && !p.hasFailed:
		return hosts.Skip(errors.New("has room for a rank"))
	case p.Policy.Strategy == placement.Best:
		return ErrOutranked
	case p.hasStarted():
		return hosts.Skip(errors.New("not needed"))
	}
	return hosts.Skip(fmt.Errorf("has room for %d", h.plan.Room))
}

// shortage returns nil if the hosts' own errors say it all.
func (p *pipeline) shortage() *Shortage {
	shortage := &Shortage{MayPass: p.mayYetFit()}
	for _, h := range p.where((*hostLaunch).isOpen) {
		shortage.Rule = cmp.Or(shortage.Rule, placement.Barred(h.snapshot, h.demand()))
		shortage.IsOverloaded = shortage.IsOverloaded || h.snapshot.Overloaded(p.Policy.Limits) != ""
	}
	if open := p.where((*hostLaunch).isOpen); len(open) > 0 {
		for _, h := range open {
			shortage.Room += h.plan.Room
		}
		return shortage
	}
	skipped := p.where(func(h *hostLaunch) bool { return hosts.StatusOf(h.err) == hosts.Skipped })
	for _, h := range skipped {
		if h.lacksDocker {
			shortage.NoDocker = h.snapshot.Docker
		}
	}
	if len(skipped) == 0 {
		return nil
	}
	shortage.NoData = !slices.ContainsFunc(skipped, func(h *hostLaunch) bool { return !hosts.LacksData(h.err) })
	return shortage
}
