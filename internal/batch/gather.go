package batch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/spool"
	"github.com/fleet/fleet/remote"
)

// eachHost runs step on the hosts that wanted picks, and drops those where it fails.
func (b *batch) eachHost(wanted func(*batchHost) bool, step func(*batchHost) error) {
	var group errgroup.Group
	group.SetLimit(b.pool.Options.Parallel)
	var batchHosts []*batchHost
	b.change(func() {
		batchHosts = slices.DeleteFunc(slices.Clone(b.batchHosts), func(s *batchHost) bool { return !wanted(s) })
	})
	for _, s := range batchHosts {
		group.Go(func() error {
			if err := step(s); err != nil {
				s.drop(err)
			}
			s.step("")
			return nil
		})
	}
	_ = group.Wait() // errors stay with their hosts
}

// gather hears the hosts of the set, and every other that a transfer or a head names.
func (b *batch) gather(ctx context.Context) error {
	planLocation, err := b.home.planLocation()
	if err != nil {
		return err
	}
	atHome := planLocation
	isMoving := planLocation != nil && isCluster(planLocation.PlanHost)
	if isMoving && !b.Fresh {
		return b.errElsewhere(planLocation.PlanHost)
	} else if isMoving {
		planLocation.PlanHost = spool.Location{} // the cluster has no spool to cancel
	}
	for more := true; more && ctx.Err() == nil; more = b.addNamedHosts(planLocation) {
		b.connectHosts(ctx, planLocation)
		for _, s := range b.up() {
			if b.user = s.session.Name.Owner; s.session.PlanLocation != nil && (planLocation == nil || s.session.PlanLocation.Round > planLocation.Round) {
				planLocation = s.session.PlanLocation
			}
		}
	}
	if err := b.checkOwnerAndFresh(atHome); err != nil {
		return err
	}
	b.settle()
	up := b.up()
	if err := context.Cause(ctx); err != nil || len(up) == 0 && planLocation == nil {
		b.doubt = "no host answers"
		return err
	}
	if err := b.checkHosts(); err != nil {
		return err
	}
	if planLocation == nil || b.Fresh && len(up) > 0 {
		chosen := spool.PlanLocation{PlanHost: choosePlanHost(up).location()}
		if planLocation != nil {
			chosen.Round = planLocation.Round + 1
		}
		if planLocation = &chosen; !b.submits() {
			b.planLocation = chosen
			return nil
		}
	}
	if b.submits() {
		if planLocation, err = b.home.agree(*planLocation); err != nil {
			return err
		}
		for b.addNamedHosts(planLocation) {
			b.connectHosts(ctx, planLocation)
		}
	}
	if b.planLocation = *planLocation; b.isGone(planLocation.PlanHost) {
		b.doubt = planLocation.PlanHost.Host + " no longer has the batch's plan; --retry-failed runs it even so"
	} else if planHost := b.hostOf(planLocation.PlanHost); planHost == nil || planHost.session == nil {
		b.doubt = planLocation.PlanHost.Host + " has the batch's plan, and does not answer"
	}
	return nil
}

// choosePlanHost returns the host that is to keep the plan. Clients that see the same hosts choose the same one, whatever they call them.
func choosePlanHost(up []*batchHost) *batchHost {
	if withRoom := slices.DeleteFunc(slices.Clone(up), func(s *batchHost) bool { return s.full != nil }); len(withRoom) > 0 {
		up = withRoom
	}
	return slices.MinFunc(up, func(x, y *batchHost) int { return cmp.Compare(x.session.Host, y.session.Host) })
}

func (b *batch) up() []*batchHost {
	return slices.DeleteFunc(slices.Clone(b.batchHosts), func(s *batchHost) bool { return s.session == nil })
}

// addNamedHosts reports whether it added any. It needs the batch's lock once hosts are followed.
func (b *batch) addNamedHosts(planLocation *spool.PlanLocation) (added bool) {
	locations := map[spool.Location]bool{}
	if planLocation != nil {
		locations[planLocation.PlanHost] = true
	}
	for _, t := range b.ledger {
		if h := t[len(t)-1]; b.hostOf(h.To) == nil {
			locations[h.To] = true
		}
	}
	for _, location := range slices.SortedFunc(maps.Keys(locations), func(x, y spool.Location) int { return cmp.Compare(x.Host, y.Host) }) {
		known := slices.ContainsFunc(b.batchHosts, func(s *batchHost) bool { return s.spoolID == location.Spool || s.target.Name == location.Host })
		if target, err := remote.ParseTarget(location.Host); err == nil && !known {
			b.batchHosts, added = append(b.batchHosts, &batchHost{batch: b, target: target}), true
		}
	}
	return added
}

// checkHosts refuses to resume on hosts that the batch has never been on, as after
// leaving out "on SET": its own would count as taken away, and be drained.
func (b *batch) checkHosts() error {
	if !b.submits() || b.Fresh {
		return nil
	}
	var former []string
	for _, s := range b.batchHosts {
		if !s.wanted {
			former = append(former, s.target.Name)
		}
	}
	for _, assignments := range b.ledger {
		for _, h := range assignments {
			if s := b.hostOf(h.To); s != nil && s.wanted {
				return nil
			}
		}
	}
	silent := slices.ContainsFunc(b.batchHosts, func(s *batchHost) bool { return s.wanted && s.session == nil })
	if len(b.ledger) == 0 || len(former) == 0 || silent {
		return nil
	}
	set := strings.Join(former, ",")
	return hint.Usage(fmt.Errorf("the batch %s is on %s, and none of those is named", b.file.Name, set),
		"begin with 'fleet on %s', and add other hosts to that if you like; --fresh starts anew", set)
}
