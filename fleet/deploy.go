package fleet

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/fleet/fleet/compose"
	"github.com/fleet/fleet/internal/disk"
	"github.com/fleet/fleet/internal/hosts"
)

// Deployed tells what a deploy did on a host.
type Deployed struct {
	Jobs     []Job // in a dry run, those that would start
	Prepared bool  // the project was uploaded, and its images are there
	Built    bool  // an image was built or pulled
	Uploaded compose.Transfer

	BuiltOn      string // the host that built for it; "" if it did so itself
	BytesShipped int64
}

// Deploy fills free cards with a Compose service. A usage error comes with no
// results. Otherwise every host has one, and the error may wrap ErrNoFreeGPU.
func (f *Fleet) Deploy(ctx context.Context, options DeployOptions) ([]Result[Deployed], error) {
	d, err := f.newDeploy(options)
	if err != nil {
		return nil, err
	}
	d.survey = hosts.NewSurvey(f.pool, d.noteSurvey)
	defer d.survey.Close()
	for attempt := 1; ; attempt++ {
		outcome := d.round(ctx)
		for outcome == hostLeftOut && ctx.Err() == nil {
			outcome = d.round(ctx)
		}
		again := outcome == outrun && attempt < maxAttempts || outcome != finished && d.Wait && !d.DryRun && d.mayYetFit()
		if !again || !d.pause(ctx, outcome) {
			break
		}
	}
	d.survey.AwaitAll()
	d.each(func(*site) bool { return true }, func(s *site) error {
		s.close(ctx)
		return nil
	})
	if d.builder != nil {
		d.builder.close(ctx)
	}

	results := make([]Result[Deployed], len(d.sites))
	for i, s := range d.sites {
		if s.WasLocked {
			s.Warn(hosts.LockWarning)
		}
		results[i] = hosts.ResultOf(ctx, s.Host, s.deployed, s.verdict())
	}
	return results, d.shortage()
}

type deploy struct {
	DeployOptions
	fleet   *Fleet
	launch  string // the id that its jobs share
	project *compose.Project
	builder *builder // nil without BuildOn
	sites   []*site  // as fleet.hosts
	maxJobs int      // over all hosts; 0 for no limit
	survey  *hosts.Survey[site]
}

type outcome int

const (
	finished    outcome = iota
	tooFew              // cards are free
	outrun              // there were enough, but others took them
	hostLeftOut         // the next round does without a host or puts it last
)

// each runs step on the sites for which wanted is true, and keeps its error.
func (d *deploy) each(wanted func(*site) bool, step func(*site) error) {
	d.fleet.pool.ForEach(d.fleet.pool.Hosts, func(i int, _ *hosts.Host) error {
		s := d.sites[i]
		if !wanted(s) {
			return nil
		}
		err := step(s)
		s.err = cmp.Or(s.err, err)
		return err
	})
}

func (d *deploy) round(ctx context.Context) outcome {
	if d.maxJobs == 0 {
		// With nothing to share out, no host waits for another.
		d.each((*site).isCandidate, func(s *site) error {
			if err := s.survey(ctx); err != nil {
				return err
			}
			s.quota = s.capacity(s.snapshot)
			return s.explainFailure(ctx, s.fill(ctx))
		})
		return d.afterFill()
	}
	d.surveyHosts(ctx)
	if d.shareOut() < d.Total {
		return tooFew
	}
	if d.Total == 0 || d.DryRun {
		return d.fillQuotas(ctx)
	}
	return d.allOrNone(ctx)
}

// surveyHosts returns when the hosts that have answered have room for all jobs, or none is left to answer.
func (d *deploy) surveyHosts(ctx context.Context) {
	var places []int
	before := make([]site, len(d.sites))
	for i, s := range d.sites {
		if s.isCandidate() && !s.tried {
			places = append(places, i)
			before[i] = *s
			s.err = hosts.ErrLate
		}
	}
	d.survey.Ask(ctx, places, func(ctx context.Context, i int, h *hosts.Host) (site, error) {
		s := before[i]
		s.Host = h
		err := s.survey(ctx)
		return s, err
	})
	d.survey.Await(func() bool { return d.openRoom() >= d.jobsLeft() })
}

func (d *deploy) noteSurvey(i int, surveyed site, err error) {
	surveyed.Host, surveyed.err, surveyed.quota = d.fleet.pool.Hosts[i], err, 0
	*d.sites[i] = surveyed
}

// openRoom is how many jobs fit on the hosts whose launch lock was not found held.
func (d *deploy) openRoom() (jobs int) {
	for _, s := range d.sites {
		if s.err == nil && !s.tried && !s.WasLocked {
			jobs += s.capacity(s.snapshot)
		}
	}
	return jobs
}

func (d *deploy) hasAlternative() bool {
	return d.openRoom() > d.jobsLeft() || d.survey.HasStragglers()
}

// explainFailure names a full disk, if that is why no job has started on the site.
func (s *site) explainFailure(ctx context.Context, err error) error {
	if len(s.deployed.Jobs) > 0 {
		return err
	}
	return s.ExplainDisk(ctx, err)
}

func (d *deploy) hasFailed() bool {
	return slices.ContainsFunc(d.sites, func(s *site) bool { return s.quota > 0 && s.err != nil })
}

// afterFailure readies the sites for the next round.
func (d *deploy) afterFailure() outcome {
	result := outrun
	for _, s := range d.sites {
		switch {
		case s.quota == 0 || s.err == nil:
		case s.YieldsToLock(s.err):
			s.err = nil
			s.deployed.Prepared = s.deployment != nil // fill has closed it
			result = hostLeftOut
		case !s.isCandidate():
			result = hostLeftOut
		}
	}
	return result
}

// fillQuotas starts what it can of a deploy that has a limit, and needs no total.
// The next round gives the share of a host that fails to others.
func (d *deploy) fillQuotas(ctx context.Context) outcome {
	hasAlternative := d.hasAlternative()
	d.each((*site).hasQuota, func(s *site) error {
		if !d.DryRun {
			began := time.Now()
			if err := s.prepare(ctx); err != nil {
				return s.explainFailure(ctx, err)
			}
			s.LimitLockWait(hasAlternative, time.Since(began))
		}
		return s.explainFailure(ctx, s.fill(ctx))
	})
	if d.hasFailed() && d.afterFailure() == hostLeftOut && d.jobsLeft() > 0 {
		return hostLeftOut
	}
	return d.afterFill()
}

// jobsLeft is how many more jobs the limit allows.
func (d *deploy) jobsLeft() int {
	left := d.maxJobs
	for _, s := range d.sites {
		left -= len(s.deployed.Jobs)
	}
	return left
}

func (d *deploy) allOrNone(ctx context.Context) outcome {
	began := time.Now()
	d.each((*site).hasQuota, func(s *site) error { return s.explainFailure(ctx, s.prepare(ctx)) })
	if d.hasFailed() {
		return d.afterFailure()
	}
	hasAlternative, preparing := d.hasAlternative(), time.Since(began)
	d.each((*site).hasQuota, func(s *site) error {
		s.LimitLockWait(hasAlternative, preparing)
		return s.explainFailure(ctx, s.reserve(ctx))
	})
	isReserved := func(s *site) bool { return s.launch != nil }
	if d.hasFailed() || ctx.Err() != nil || slices.ContainsFunc(d.sites, func(s *site) bool { return s.quota > 0 && len(s.launch.Jobs) < s.quota }) {
		d.each(isReserved, func(s *site) error { return s.release(ctx) })
		return d.afterFailure()
	}
	d.each(isReserved, func(s *site) error { return s.explainFailure(ctx, s.start(ctx)) })
	if d.onlyMetFullDisks() {
		for _, s := range d.sites {
			s.tried = false
		}
		return hostLeftOut
	}
	if d.hasFailed() {
		d.each(func(s *site) bool { return len(s.deployed.Jobs) > 0 }, func(s *site) error { return s.takeBack(ctx) })
	}
	return finished
}

// onlyMetFullDisks reports whether every start failed on a full disk, so that none would be repeated on other hosts.
func (d *deploy) onlyMetFullDisks() bool {
	return !slices.ContainsFunc(d.sites, func(s *site) bool { return s.quota > 0 && (len(s.deployed.Jobs) > 0 || !disk.IsFull(s.err)) })
}

func (d *deploy) hasStarted() bool {
	return slices.ContainsFunc(d.sites, func(s *site) bool { return s.tried })
}

func (d *deploy) afterFill() outcome {
	if d.hasStarted() {
		return finished
	}
	return tooFew
}

// shareOut gives each next job to the host that is then least loaded, and returns how many found room.
func (d *deploy) shareOut() (placed int) {
	room := map[*site]int{}
	for _, s := range d.sites {
		s.quota = 0
		if s.err == nil && !s.tried {
			room[s] = s.capacity(s.snapshot)
		}
	}
	for left := d.jobsLeft(); placed < left; placed++ {
		var best *site
		for _, s := range d.sites {
			if s.quota < room[s] && (best == nil || s.goesBefore(best)) {
				best = s
			}
		}
		if best == nil {
			break
		}
		best.quota++
	}
	return placed
}

// goesBefore puts a host whose launch lock was held behind all others.
func (s *site) goesBefore(other *site) bool {
	if s.WasLocked != other.WasLocked {
		return other.WasLocked
	}
	return s.compareLoad(other) < 0
}
