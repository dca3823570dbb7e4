package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/oldlaunch"
	"github.com/fleet/fleet/remote"
)

var (
	errTooFewOthers = hosts.Skip(errors.New("has room for a rank"))
	errOtherRank    = hosts.Skip(errors.New("another rank could not start"))
)

// A gang is one try to start a run on several hosts, all or none.
type gang struct {
	*run
	id, name string
	secret   string // which only the ranks know
	ranks    []*rank
	node     Node     // but for its Rank
	nodeAt   []string // each rank's address
}

// A rank is a host of a gang.
type rank struct {
	*hosts.Host
	place   int // among the fleet's hosts
	number  int
	person  job.Person
	session hostconn.Host
	machine machine

	answered []string // those of the master's addresses that do
	peers    []string // a line of LOGIN NAME for each rank that it can log in to

	ready  prepared
	launch *oldlaunch.Launch
	job    Job  // once it has cards
	told   bool // to start
	err    error
}

// tryTogether starts the job on the best hosts. retry tells that another look may soon do better.
func (r *run) tryTogether(ctx context.Context) (retry bool) {
	standings, retry := r.rankHosts()
	g := r.newGang(standings)
	if g == nil {
		return retry
	}
	g.launch(ctx)
	var dropped bool
	for _, k := range g.ranks {
		var jobs []Job
		if k.told || r.DryRun && !g.failed() {
			jobs = []Job{k.job}
		}
		err := k.err
		if !k.told || k.job.State == JobFailed {
			err = k.ExplainDisk(ctx, err)
		}
		if err == nil && g.failed() {
			err = errOtherRank
		}
		k.Warn(r.looks[k.place].Warnings...)
		result := hosts.ResultOf(ctx, k.Host, jobs, err)
		r.results[k.place] = result
		_, unfit := errors.AsType[unfitHost](err)
		if k.YieldsToLock(err) {
			dropped = true
		} else if unfit || hosts.IsHostFault(err) {
			r.leaveOut(k.place)
			dropped = true
		} else if result.Status != Skipped {
			r.over = true
		}
		r.over = r.over || k.told
	}
	if r.over && g.failed() {
		r.failure = hint.With(errors.New("not every rank could start, so the job does not run"), "correct that, or leave the host out with 'excluding'")
	} else if dropped && ctx.Err() == nil {
		r.survey.Await(r.hasChoice)
		return r.tryTogether(ctx)
	}
	return true
}

// An unfitHost is the reason why a host cannot be a rank, however long one waits.
type unfitHost struct{ error }

func (u unfitHost) Unwrap() error { return u.error }

// newGang picks the best hosts, or returns nil if too few have room. Ranks follow the order of the fleet.
func (r *run) newGang(standings []gpuprobe.Standing) *gang {
	var places []int
	for i, standing := range standings {
		if standing.Rank > 0 {
			places = append(places, i)
		}
	}
	// An address is that of one host, which must then be rank 0.
	needsFirst := r.master.address != ""
	if len(places) < r.Nodes || needsFirst && places[0] != 0 {
		for _, i := range places {
			r.results[i].Err = errTooFewOthers
		}
		return nil
	}
	open := places
	if needsFirst {
		open = places[1:]
	}
	slices.SortFunc(open, func(a, b int) int { return standings[a].Rank - standings[b].Rank })
	g := &gang{run: r, id: job.NewID(), secret: newJobSecret()}
	for number, i := range slices.Sorted(slices.Values(places[:r.Nodes])) {
		h := r.fleet.pool.Hosts[i]
		g.ranks = append(g.ranks, &rank{Host: h, place: i, number: number, person: r.person(r.looks[i].Value)})
		g.node.Hosts = append(g.node.Hosts, h.Target.Name)
	}
	g.name = cmp.Or(r.Name, plainName(g.ranks[0].person.Owner, r.service(), r.program(), g.id[:4]))
	return g
}

func (g *gang) failed() bool {
	return slices.ContainsFunc(g.ranks, func(k *rank) bool { return k.err != nil })
}

// each runs step for all ranks side by side, and reports whether all is well so far.
func (g *gang) each(step func(*rank) error) bool {
	var group errgroup.Group
	group.SetLimit(g.fleet.pool.Options.Parallel)
	for _, k := range g.ranks {
		group.Go(func() error {
			k.err = cmp.Or(k.err, step(k))
			k.Step("", "")
			return nil
		})
	}
	_ = group.Wait() // errors stay with their ranks
	return !g.failed()
}

func (g *gang) launch(ctx context.Context) {
	if !g.each(func(k *rank) error { return g.surveyRank(ctx, k) }) || !g.link(ctx) {
		return
	}
	if g.DryRun {
		g.each(func(k *rank) error { _, err := g.placeRank(k, g.looks[k.place].Value); return err })
		return
	}
	// After an interrupt each of these has its own time, since a start may use up all of one.
	evenSo := func(step func(context.Context, *rank) error) bool {
		ctx, cancel := hosts.CleanupContext(ctx)
		defer cancel()
		return g.each(func(k *rank) error { return step(ctx, k) })
	}
	defer evenSo(func(ctx context.Context, k *rank) error { k.close(ctx); return k.err })
	prepare := func(k *rank) (err error) {
		k.ready, err = g.workload.prepare(ctx, k.Host, k.session, k.person)
		return err
	}
	began := time.Now()
	if g.each(prepare) && g.reserve(ctx, time.Since(began)) && !evenSo(g.start) {
		evenSo(g.takeBack)
	}
}

func (g *gang) surveyRank(ctx context.Context, k *rank) (err error) {
	if k.session, err = k.Connect(ctx); err != nil {
		return err
	}
	if k.machine, err = surveyMachine(ctx, k.session); err != nil {
		return err
	}
	if _, found := k.machine.within(g.master.subnet); !found && g.master.subnet.IsValid() {
		return unfitHost{hosts.Skip(fmt.Errorf("has no address in %s", g.master.subnet))}
	}
	return nil
}

// link settles how the ranks find each other.
func (g *gang) link(ctx context.Context) bool {
	for _, k := range g.ranks {
		if i := slices.IndexFunc(g.ranks, func(other *rank) bool { return other.machine.identity() == k.machine.identity() }); i < k.number {
			k.err = unfitHost{hosts.Skip(fmt.Errorf("is the same machine as %s", g.ranks[i].Target.Name))}
		}
	}
	if g.failed() {
		return false
	}
	addresses, err := g.masterAddresses()
	if g.ranks[0].err = err; err != nil || !g.each(func(k *rank) error { return g.reach(ctx, k, addresses) }) {
		return false
	}
	g.node.Master, g.node.Port = g.settleMaster(addresses), g.port
	for _, k := range g.ranks {
		address := k.machine.addressNear(g.node.Master)
		if own, found := k.machine.within(g.master.subnet); found {
			address = own.String()
		}
		g.nodeAt = append(g.nodeAt, address)
	}
	return true
}

// reserve claims cards on one host after another, in an order that all clients
// agree on, and never waits for cards while it holds some. So of two jobs that
// want the same hosts, one gets them all.
func (g *gang) reserve(ctx context.Context, preparing time.Duration) bool {
	byMachine := func(a, b *rank) int { return strings.Compare(a.machine.identity(), b.machine.identity()) }
	for _, k := range slices.SortedFunc(slices.Values(g.ranks), byMachine) {
		k.Step("claim", "")
		k.LimitLockWait(g.hasAlternative(), preparing)
		k.launch, k.err = oldlaunch.Reserve(ctx, k.session.Conn, k.ProbeOptions(g.Probe), func(fresh gpuprobe.Snapshot) ([]oldlaunch.Job, error) {
			p, err := g.placeRank(k, fresh)
			if err != nil {
				return nil, err
			}
			claim := oldlaunch.Job{ID: p.ID, Name: p.Name, User: k.person.Owner, GPUs: p.cards}
			if k.number == 0 {
				if claim.Port = g.port; fresh.PortTaken(g.port) {
					g.port = masterPort(fresh.PortTaken)
					return nil, hosts.Skip(fmt.Errorf("port %d is taken", claim.Port))
				}
			}
			script, err := k.ready.script(p)
			claim.Script = k.tied(script)
			return []oldlaunch.Job{claim}, err
		})
		if k.err = cmp.Or(k.err, ctx.Err()); k.err != nil {
			return false
		}
	}
	return true
}

func (g *gang) placeRank(k *rank, snapshot gpuprobe.Snapshot) (placement, error) {
	p, err := g.placeAs(g.id, g.name, snapshot)
	node := g.node
	node.Rank = k.number
	p.Node, p.Env = &node, g.rankEnv(node, len(p.GPUs))
	k.job = g.describe(p, k.person)
	return p, err
}

func (g *gang) start(ctx context.Context, k *rank) (err error) {
	k.Step("start", "")
	k.told = true
	jobs, err := startReserved(ctx, k.Host, k.launch, k.job, k.ready)
	if len(jobs) == 0 {
		k.job.State = JobFailed
		return err
	}
	k.job = jobs[0]
	return err
}

// takeBack stops a rank that started, or may have, when another did not.
func (g *gang) takeBack(ctx context.Context, k *rank) error {
	if k.job.State == JobFailed {
		return nil
	}
	k.Step("stop", "")
	if remote.IsUnreachable(k.err) {
		k.Disconnect()
	}
	conn, err := k.Connect(ctx)
	if err == nil {
		_, err = conn.Run(ctx, haltScript(conn, k.job))
	}
	if k.job.State = JobStopped; err != nil {
		k.job.State = JobUnknown
		k.Warn(fmt.Sprintf("rank %d may be running; 'fleet on %s stop %s' ends it", k.number, k.Target.Name, g.name))
	}
	return err
}

// close gives back cards that were not used, and has the host clean up. If it does not answer, it does both by itself.
func (k *rank) close(ctx context.Context) {
	if k.launch != nil && !k.told {
		_ = k.launch.Release(ctx)
	}
	if k.ready.close != nil {
		k.ready.close(ctx)
	}
}
