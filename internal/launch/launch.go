// Package launch is the one pipeline by which a client starts jobs: probe, place, prepare, claim,
// start, and roll back if all were needed. deploy and run differ only in their placement.Policy.
package launch

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/backend"
	"github.com/fleet/fleet/internal/clock"
	"github.com/fleet/fleet/internal/engine"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/lists"
	"github.com/fleet/fleet/internal/placement"
)

// A Request says what to start, and where.
type Request struct {
	// Spec is what all the jobs have in common. The pipeline adds who they belong to, their ids and their names.
	Spec     job.Spec
	Workload Workload
	Policy   placement.Policy
	// Group is set if the jobs are the ranks of one.
	Group Group

	Probe hosts.ProbeOptions
	Wait  bool // for room, with a ticket on each host
	// Queue, if not nil, leaves the one job with the hosts unless it can start at once.
	Queue  *job.Queued
	DryRun bool
	// Notify is a URL that is told of each job's end, in the place of the configuration's.
	Notify job.Secret
	// WillAttach says that the caller follows the one job as soon as it has started.
	WillAttach bool
	// SkipStragglers returns as soon as the jobs have started, without the answers of hosts that were not needed.
	SkipStragglers bool
}

// A Workload brings a host all that a job needs before its cards are claimed.
type Workload interface {
	// Expect begins the round trips of a Prepare that is likely to follow. It changes nothing on the host.
	Expect(conn hostconn.Host)
	// Prepare uploads and builds. After an error it has left nothing to close.
	Prepare(ctx context.Context, h *hosts.Host, conn hostconn.Host, person job.Person) (Prepared, error)
}

// Prepared is a Workload that is ready on one host.
type Prepared interface {
	// Complete adds to a job's Spec where its files are, and how it is run.
	Complete(spec job.Spec) (job.Spec, error)
	// ExplainStart makes an error of a job.Start's Failure.
	ExplainStart(failure string) error
	// Redact takes secrets out of what a job printed.
	Redact(output string) string
	// Close has the host clean up, also after an interrupt. If the host does not answer, it does so by itself.
	Close(ctx context.Context)
}

// A Group ties the jobs of several hosts together, one on each.
type Group interface {
	// Link is called for each choice of hosts, before anything is prepared. It returns an error for each member.
	// With one that is a hosts.Skip, other hosts are tried.
	Link(ctx context.Context, members []Member) []error
	// Join makes spec that of the member with that number.
	Join(member int, spec job.Spec) job.Spec
}

// A Member is a host that was chosen for a Group.
type Member struct {
	Host     *hosts.Host
	Person   job.Person
	Snapshot gpuprobe.Snapshot
	// NeedsDocker says that its job is a container of Docker's, and not of a stand-in.
	NeedsDocker bool
}

// An Outcome is what a launch did.
type Outcome struct {
	// Results has each host's jobs: in a dry run, those of the plan.
	Results []hosts.Result[[]job.Job]
	// Shortage is set if nothing was started for want of room.
	Shortage *Shortage
	// RolledBack is set if all jobs were needed, and one failed.
	RolledBack bool
}

// A Shortage tells how much room there was.
type Shortage struct {
	Room int // jobs
	// MayPass is false if the hosts would not do even when idle.
	MayPass bool
	// Rule is one by which a host would never start them, or "".
	Rule string
	// IsOverloaded says that some host was passed over for its load.
	IsOverloaded bool
	// NoDocker is set if every host that answered was passed over for that.
	NoDocker error
	// NoData says that every host that answered was passed over for a folder of [data].
	NoData bool
}

const (
	// waitInterval is the mean time between two probes for free cards.
	waitInterval = 3 * time.Second
	// withTickets is how many times longer that is while the hosts tell when the jobs have room.
	withTickets = 4
	// maxAttempts is how often a launch chooses anew when others take its cards.
	maxAttempts = 4
)

// A verdict says what follows a round of the pipeline.
type verdict int

const (
	finished verdict = iota
	noRoom           // only waiting can help
	lostRace         // another probe may soon do better
	replan           // a host has dropped out, or goes last: place again, with no new probe
)

type pipeline struct {
	Request
	pool      *hosts.Pool
	hosts     []*hostLaunch // as pool.Hosts
	survey    *hosts.Survey[gpuprobe.Snapshot]
	scheduler backend.Scheduler // nil unless the one host hands its jobs on

	// checkWithoutDocker is the engine package's, unless a test has hosts that are not there.
	checkWithoutDocker func(ctx context.Context, conn hostconn.Host, noDocker error, takesAnyEngine bool) error

	notify       job.Notify
	waitInterval time.Duration
	began        time.Time
	news         chan struct{} // of the tickets
	queuedID     string
	hasFailed    bool // so badly that no other host is tried
}

// Run launches jobs on pool's hosts. A usage error comes with no Outcome.
func Run(ctx context.Context, pool *hosts.Pool, request Request) (Outcome, error) {
	if pool.Options.Sudo && request.Spec.Kind() == job.KindContainer && (request.Queue != nil || request.Spec.MayStartLater()) {
		return Outcome{}, errSudoLater
	}
	notify, err := pool.Config.NotifyWith(request.Notify)
	if err != nil {
		return Outcome{}, err
	}
	p := newPipeline(pool, request)
	if request.Spec.MakesNews() {
		p.notify = notify
	}
	return p.run(ctx)
}

func newPipeline(pool *hosts.Pool, request Request) *pipeline {
	p := &pipeline{Request: request, pool: pool, waitInterval: waitInterval, began: time.Now(), news: make(chan struct{}, 1)}
	p.checkWithoutDocker = engine.CheckWithoutDocker
	p.Policy.Ticket = job.NewID()
	for _, h := range pool.Hosts {
		p.hosts = append(p.hosts, &hostLaunch{Host: h, pipeline: p})
	}
	if p.Spec.Needs.Port != nil || p.Group != nil {
		p.Probe = hosts.WithPorts(p.Probe)
	}
	if len(pool.Hosts) == 1 {
		p.scheduler, _ = pool.Hosts[0].Backend.(backend.Scheduler)
	}
	if p.scheduler != nil { // it queues every job
		p.Spec.Queued, p.Queue = p.Queue, nil
	}
	return p
}

func (p *pipeline) run(ctx context.Context) (Outcome, error) {
	p.survey = hosts.NewSurvey(p.pool, func(i int, snapshot gpuprobe.Snapshot, err error) { p.hosts[i].noteProbe(snapshot, err) })
	defer p.survey.Close()
	for attempt := 1; ; attempt++ {
		next := p.round(ctx)
		if next != finished && p.Queue != nil {
			p.enqueue(ctx)
			break
		}
		mayRetry := next == lostRace && attempt < maxAttempts
		mayWait := next != finished && p.Wait && !p.DryRun && p.mayYetFit()
		if !mayRetry && !mayWait || !p.pause(ctx, next) {
			break
		}
	}
	p.closeTickets()
	p.each(p.where((*hostLaunch).isPrepared), func(h *hostLaunch) error {
		h.close(ctx)
		return nil
	})
	if p.scheduler != nil && hint.IsUsage(p.hosts[0].err) {
		return Outcome{}, p.hosts[0].err
	}
	return p.outcome(ctx), nil
}

// round probes once, and starts what it can.
func (p *pipeline) round(ctx context.Context) verdict {
	if p.Policy.Jobs == 0 || p.scheduler != nil {
		return p.fillEach(ctx)
	}
	p.probeUntilEnough(ctx)
	for {
		next := p.startPlan(ctx)
		if next != replan {
			return next
		}
		if ctx.Err() != nil {
			return finished
		}
		p.survey.Await(p.hasEnoughRoom)
	}
}

// fillEach takes every host through the whole pipeline at its own pace, since there is nothing to share out.
func (p *pipeline) fillEach(ctx context.Context) verdict {
	candidates := p.where((*hostLaunch).mayProbe)
	p.each(candidates, func(h *hostLaunch) error {
		h.noteProbe(h.probe(ctx, h.Host))
		if h.err != nil {
			return h.err
		}
		h.plan = h.place(p.Policy.PerHost)
		if h.plan.Room == 0 {
			return nil
		}
		return h.launch(ctx, false)
	})
	if p.settle(candidates) == lostRace && !p.hasStarted() {
		return lostRace
	}
	return p.finishedOr(noRoom)
}

// startPlan places the jobs that are left on the hosts that have answered, and starts them.
func (p *pipeline) startPlan(ctx context.Context) verdict {
	chosen := p.choose()
	if p.Queue != nil && (p.Queue.After != nil || len(chosen) > 0 && chosen[0].plan.RoomNow == 0) {
		return noRoom
	}
	if len(chosen) == 0 {
		// CPU load is read over a moment, and a rival's claims may be about to go.
		hasCards := func(h *hostLaunch) bool {
			return h.couldServe() && len(h.snapshot.Queue.Tickets) == 0 && p.needs().Shortfall(h.snapshot.GPUs) == ""
		}
		if p.Policy.Strategy == placement.Best && !p.Wait && slices.ContainsFunc(p.hosts, hasCards) {
			return lostRace
		}
		return p.finishedOr(noRoom)
	}
	hasAlternative := p.openRoom() > p.jobsLeft() || p.survey.HasStragglers()
	if p.Policy.AllOrNone {
		return p.startAllOrNone(ctx, chosen, hasAlternative)
	}
	p.each(chosen, func(h *hostLaunch) error { return h.launch(ctx, hasAlternative) })
	next := p.settle(chosen)
	if next == replan && p.jobsLeft() > 0 {
		return replan
	}
	return p.finishedOr(next)
}

// settle takes the hosts that have failed out of the launch, and says what their errors call for.
func (p *pipeline) settle(tried []*hostLaunch) verdict {
	next := finished
	for _, h := range tried {
		switch {
		case h.err == nil || h.probeFailed:
		case protocol.KindOf(h.err) == protocol.NoRoom:
			h.plan = placement.HostPlan{Shortfall: h.err.Error()}
			h.err = nil
			next = max(next, lostRace)
		case h.YieldsToLock(h.err):
			h.err = nil
			next = replan
		case p.Policy.Strategy == placement.Best && !h.mayDoElsewhere():
			// The fault is the job's, or the job may be running.
			p.hasFailed = true
		default:
			h.isLeftOut = true
			next = replan
		}
	}
	if p.hasFailed {
		return finished
	}
	return next
}

func (p *pipeline) finishedOr(otherwise verdict) verdict {
	if p.hasStarted() {
		return finished
	}
	return otherwise
}

// pause tells what each host waits for, and reports whether the next round may begin.
// It is random, so that launches which have outrun each other do not meet again.
func (p *pipeline) pause(ctx context.Context, why verdict) bool {
	interval := p.waitInterval/2 + rand.N(p.waitInterval)
	if why == lostRace {
		return clock.Sleep(ctx, interval/4) == nil
	}
	if p.holdTickets(ctx) {
		interval *= withTickets
	}
	return p.awaitTurn(ctx, interval)
}

func (p *pipeline) where(keep func(*hostLaunch) bool) []*hostLaunch {
	return lists.Filter(p.hosts, keep)
}

// each runs step on some hosts side by side, and keeps each one's first error. It reports whether there is none.
func (p *pipeline) each(some []*hostLaunch, step func(*hostLaunch) error) bool {
	members := make([]*hosts.Host, len(some))
	for i, h := range some {
		members[i] = h.Host
	}
	p.pool.ForEach(members, func(i int, _ *hosts.Host) error {
		err := step(some[i])
		some[i].err = cmp.Or(some[i].err, err)
		return err
	})
	return !slices.ContainsFunc(some, (*hostLaunch).hasError)
}
