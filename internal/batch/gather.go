package batch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/lists"
	"github.com/fleet/fleet/internal/spool"
	"github.com/fleet/fleet/remote"
)

// poolOf returns a pool with a host for each of these. A batchHost keeps its connection itself, since it lasts beyond a fan-out.
func (b *batch) poolOf(members []*batchHost) *hosts.Pool {
	pool := b.pool.Subset(nil)
	pool.Options.Progress = b.tell
	for _, s := range members {
		pool.Hosts = append(pool.Hosts, pool.NewHost(s.target))
	}
	return pool
}

// eachHost runs step on the hosts that wanted picks, and drops those where it fails.
func (b *batch) eachHost(wanted func(*batchHost) bool, step func(*batchHost) error) {
	var members []*batchHost
	b.change(func() { members = lists.Filter(b.batchHosts, wanted) })
	pool := b.poolOf(members)
	pool.ForEach(pool.Hosts, func(i int, _ *hosts.Host) error {
		err := step(members[i])
		if err != nil {
			members[i].drop(err)
		}
		return err
	})
}

// gather connects to the selected hosts, and to any other that holds the batch's plan or tasks.
func (b *batch) gather(ctx context.Context) error {
	local, err := b.home.planLocation()
	if err != nil {
		return err
	}
	if local != nil && isCluster(local.PlanHost) {
		if !b.Fresh {
			return b.errElsewhere(local.PlanHost)
		}
		local.PlanHost = spool.Location{} // the cluster has no spool to cancel
	}
	latest := b.findLatestPlan(ctx, local)
	if err := b.checkOwnerAndFresh(local); err != nil {
		return err
	}
	b.updateSettings()
	if err := context.Cause(ctx); err != nil || len(b.up()) == 0 && latest == nil {
		b.doubt = "no host answers"
		return err
	}
	if err := b.checkHosts(); err != nil {
		return err
	}
	return b.agreeOnPlan(ctx, latest)
}

// findLatestPlan connects to hosts until none names another, and returns the plan of the latest round; nil if none has one.
func (b *batch) findLatestPlan(ctx context.Context, latest *spool.PlanLocation) *spool.PlanLocation {
	for ctx.Err() == nil {
		b.connectHosts(ctx, latest)
		for _, s := range b.up() {
			b.user = s.session.Name.Owner
			if known := s.session.PlanLocation; known != nil && (latest == nil || known.Round > latest.Round) {
				latest = known
			}
		}
		if !b.addNamedHosts(latest) {
			break
		}
	}
	return latest
}

// agreeOnPlan sets the batch's round and the host of its plan: those of latest, or new ones.
func (b *batch) agreeOnPlan(ctx context.Context, latest *spool.PlanLocation) (err error) {
	if up := b.up(); latest == nil || b.Fresh && len(up) > 0 {
		chosen := spool.PlanLocation{PlanHost: choosePlanHost(up).location()}
		if latest != nil {
			chosen.Round = latest.Round + 1
		}
		if !b.submits() {
			b.planLocation = chosen
			return nil
		}
		latest = &chosen
	}
	if b.submits() {
		latest, err = b.home.agree(*latest)
		if err != nil {
			return err
		}
		for b.addNamedHosts(latest) {
			b.connectHosts(ctx, latest)
		}
	}
	b.planLocation = *latest
	planHost := b.hostOf(latest.PlanHost)
	switch {
	case b.isGone(latest.PlanHost):
		b.doubt = latest.PlanHost.Host + " no longer has the batch's plan; --retry-failed runs it even so"
	case planHost == nil || planHost.session == nil:
		b.doubt = latest.PlanHost.Host + " has the batch's plan, and does not answer"
	}
	return nil
}

// choosePlanHost returns the host that is to keep the plan. Clients that see the same hosts choose the same one, whatever they call them.
func choosePlanHost(up []*batchHost) *batchHost {
	return slices.MinFunc(up, func(x, y *batchHost) int {
		return cmp.Or(lists.TrueFirst(x.full == nil, y.full == nil), cmp.Compare(x.session.Host, y.session.Host))
	})
}

func (b *batch) up() []*batchHost {
	return lists.Filter(b.batchHosts, func(s *batchHost) bool { return s.session != nil })
}

// addNamedHosts adds the hosts outside the set that hold the plan or a task, and reports whether there were any.
// It needs the batch's lock once hosts are followed.
func (b *batch) addNamedHosts(plan *spool.PlanLocation) (added bool) {
	named := map[spool.Location]bool{}
	if plan != nil {
		named[plan.PlanHost] = true
	}
	for id := range b.ledger {
		if to := b.ledger.last(id).To; b.hostOf(to) == nil {
			named[to] = true
		}
	}
	byHost := func(x, y spool.Location) int { return cmp.Compare(x.Host, y.Host) }
	for _, location := range slices.SortedFunc(maps.Keys(named), byHost) {
		isIt := func(s *batchHost) bool { return s.spoolID == location.Spool || s.target.Name == location.Host }
		target, err := remote.ParseTarget(location.Host)
		if err == nil && !slices.ContainsFunc(b.batchHosts, isIt) {
			b.batchHosts = append(b.batchHosts, &batchHost{batch: b, target: target})
			added = true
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
	for _, all := range b.ledger {
		for _, a := range all {
			if s := b.hostOf(a.To); s != nil && s.wanted {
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
