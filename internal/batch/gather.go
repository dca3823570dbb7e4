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

// eachSite runs step on the sites that wanted picks, and drops those where it fails.
func (b *batch) eachSite(wanted func(*site) bool, step func(*site) error) {
	var group errgroup.Group
	group.SetLimit(b.pool.Options.Parallel)
	var sites []*site
	b.change(func() { sites = slices.DeleteFunc(slices.Clone(b.sites), func(s *site) bool { return !wanted(s) }) })
	for _, s := range sites {
		group.Go(func() error {
			if err := step(s); err != nil {
				s.drop(err)
			}
			s.step("")
			return nil
		})
	}
	_ = group.Wait() // errors stay with their sites
}

// gather hears the hosts of the set, and every other that a ticket or a head names.
func (b *batch) gather(ctx context.Context) error {
	head, err := b.home.head()
	if err != nil {
		return err
	}
	atHome := head
	isMoving := head != nil && isCluster(head.Anchor)
	if isMoving && !b.Fresh {
		return b.errElsewhere(head.Anchor)
	} else if isMoving {
		head.Anchor = spool.Place{} // the cluster has no spool to cancel
	}
	for more := true; more && ctx.Err() == nil; more = b.addNamedSites(head) {
		b.connectSites(ctx, head)
		for _, s := range b.up() {
			if b.user = s.session.Name.Owner; s.session.Head != nil && (head == nil || s.session.Head.Round > head.Round) {
				head = s.session.Head
			}
		}
	}
	if err := b.checkSites(atHome); err != nil {
		return err
	}
	b.settle()
	up := b.up()
	if err := context.Cause(ctx); err != nil || len(up) == 0 && head == nil {
		b.doubt = "no host answers"
		return err
	}
	if err := b.checkHosts(); err != nil {
		return err
	}
	if head == nil || b.Fresh && len(up) > 0 {
		chosen := spool.Head{Anchor: chooseAnchor(up).place()}
		if head != nil {
			chosen.Round = head.Round + 1
		}
		if head = &chosen; !b.submits() {
			b.head = chosen
			return nil
		}
	}
	if b.submits() {
		if head, err = b.home.agree(*head); err != nil {
			return err
		}
		for b.addNamedSites(head) {
			b.connectSites(ctx, head)
		}
	}
	if b.head = *head; b.isGone(head.Anchor) {
		b.doubt = head.Anchor.Host + " no longer has the batch's plan; --retry-failed runs it even so"
	} else if anchor := b.siteOf(head.Anchor); anchor == nil || anchor.session == nil {
		b.doubt = head.Anchor.Host + " has the batch's plan, and does not answer"
	}
	return nil
}

// chooseAnchor returns the site that is to keep the plan. Clients that see the same hosts choose the same one, whatever they call them.
func chooseAnchor(up []*site) *site {
	if withRoom := slices.DeleteFunc(slices.Clone(up), func(s *site) bool { return s.full != nil }); len(withRoom) > 0 {
		up = withRoom
	}
	return slices.MinFunc(up, func(x, y *site) int { return cmp.Compare(x.session.Host, y.session.Host) })
}

func (b *batch) up() []*site {
	return slices.DeleteFunc(slices.Clone(b.sites), func(s *site) bool { return s.session == nil })
}

// addNamedSites reports whether it added any. It needs the batch's lock once sites are followed.
func (b *batch) addNamedSites(head *spool.Head) (added bool) {
	places := map[spool.Place]bool{}
	if head != nil {
		places[head.Anchor] = true
	}
	for _, t := range b.ledger {
		if h := t[len(t)-1]; b.siteOf(h.To) == nil {
			places[h.To] = true
		}
	}
	for _, place := range slices.SortedFunc(maps.Keys(places), func(x, y spool.Place) int { return cmp.Compare(x.Host, y.Host) }) {
		known := slices.ContainsFunc(b.sites, func(s *site) bool { return s.spoolID == place.Spool || s.target.Name == place.Host })
		if target, err := remote.ParseTarget(place.Host); err == nil && !known {
			b.sites, added = append(b.sites, &site{batch: b, target: target}), true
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
	for _, s := range b.sites {
		if !s.wanted {
			former = append(former, s.target.Name)
		}
	}
	for _, hops := range b.ledger {
		for _, h := range hops {
			if s := b.siteOf(h.To); s != nil && s.wanted {
				return nil
			}
		}
	}
	silent := slices.ContainsFunc(b.sites, func(s *site) bool { return s.wanted && s.session == nil })
	if len(b.ledger) == 0 || len(former) == 0 || silent {
		return nil
	}
	set := strings.Join(former, ",")
	return hint.Usage(fmt.Errorf("the batch %s is on %s, and none of those is named", b.file.Name, set),
		"begin with 'fleet on %s', and add other hosts to that if you like; --fresh starts anew", set)
}
