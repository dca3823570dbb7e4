// Package rollout replaces the container of one name on every host, in waves. It checks the hosts and gets
// them the image. Each host's helper then places the new container and swaps it in; see helper/swap.
package rollout

import (
	"cmp"
	"context"
	"os"

	"github.com/fleet/fleet/internal/dotenv"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/ship"
	"github.com/fleet/fleet/internal/timing"
)

// Running says which container has a rollout's name on a host.
type Running string

// What runs after a rollout.
const (
	RunningNew     Running = "new"
	RunningOld     Running = "old"
	RunningNone    Running = "none"
	RunningUnknown Running = "unknown"
)

// An Outcome tells what a rollout did on a host.
type Outcome struct {
	Index     int    // in the pool
	Rank      *int   // nil for a host that has no place in FLEET_HOSTS
	ImageID   string // of the new image
	BytesSent int64

	Running      Running // in a dry run, what would
	RunningImage string
	Jobs         []job.Job // the one that runs, or that was stopped
	Replaced     bool      // there was one running before

	Samples []timing.Sample
}

type rollout struct {
	Options
	pool   *hosts.Pool
	hosts  []*hostRollout // in the pool's order
	source *ship.Source
	peers  []string // FLEET_HOSTS
	dotenv dotenv.JobEnv
	data   job.Data
}

// Run rolls out on every host of pool. A usage error, or one about the source of the image, comes with no results.
func Run(ctx context.Context, pool *hosts.Pool, options Options) ([]hosts.Result[Outcome], error) {
	r := &rollout{Options: options, pool: pool, data: pool.Config.DataFolders()}
	if err := r.readEnv(); err != nil {
		return nil, err
	}
	if err := r.checkOptions(); err != nil {
		return nil, err
	}
	r.applyDefaults()
	for i, h := range pool.Hosts {
		r.hosts = append(r.hosts, &hostRollout{Host: h, rollout: r, outcome: Outcome{Index: i, Rank: &i, Running: RunningUnknown}})
	}
	if r.Ship {
		source, done, err := ship.OpenFrom(ctx, pool, r.Image, r.From)
		if err != nil {
			return nil, err
		}
		defer done()
		r.source = source
	}

	var err error
	if r.Stop {
		r.stopAll(ctx)
	} else {
		err = r.replaceAll(ctx)
	}
	if hint.IsUsage(err) {
		return nil, err
	}
	if r.allLackData() {
		err = hosts.ErrNoData
	}
	results := make([]hosts.Result[Outcome], len(r.hosts))
	for i, h := range r.hosts {
		h.releaseHold(ctx)
		results[i] = hosts.ResultOf(ctx, h.Host, h.outcome, h.err)
	}
	return results, err
}

func (r *rollout) replaceAll(ctx context.Context) error {
	names := r.hostNames(ctx)
	r.passOverForData(ctx)
	r.rank(names)
	if !r.needsEveryAnswer() {
		return r.replaceAsReady(ctx)
	}
	r.each(ctx, r.active(), (*hostRollout).plan)
	if err := r.checkCardLimit(); err != nil {
		return err
	}
	if r.DryRun {
		r.each(ctx, r.active(), (*hostRollout).showPlan)
		return nil
	}
	first := 1
	if r.Cold {
		first = 0 // untimed: it shows that the image can be had and runs, before anything is removed
	}
	for run := first; run <= max(r.Repeat, 1); run++ {
		if run > first && ctx.Err() != nil {
			break
		}
		if err := r.runOnce(ctx, run); err != nil {
			return err
		}
	}
	return nil
}

func (r *rollout) runOnce(ctx context.Context, run int) error {
	if !r.mayGoOn() {
		return nil
	}
	if r.Cold && run > 0 {
		if r.Ship {
			if err := r.source.Save(ctx); err != nil {
				return err
			}
		}
		// There will be no old container to go back to, so Ctrl-C lets this run end.
		ctx = context.WithoutCancel(ctx)
		r.each(ctx, r.active(), (*hostRollout).removeImage)
	}
	r.getImages(ctx, run)
	if err := r.checkSameImage(imagesOf(r.active())); err != nil {
		skip(r.active(), imagesDiffer)
		return err
	}
	r.inWaves(ctx, r.active(), (*hostRollout).swap)
	return nil
}

// hostNames names the hosts as the ssh configuration does, since an alias means nothing to the others.
func (r *rollout) hostNames(ctx context.Context) (names []string) {
	for i, result := range r.pool.Describe(ctx) {
		target := r.hosts[i].Target
		name := cmp.Or(result.Value.Address.Host, target.Host)
		if target.IsLocal() {
			own, _ := os.Hostname()
			name = cmp.Or(own, "localhost")
		}
		names = append(names, name)
	}
	return names
}

// rank gives each host its place among the peers. One that lacks data has none, unless its old container still has that place.
func (r *rollout) rank(names []string) {
	for i, h := range r.hosts {
		if hosts.LacksData(h.err) && !h.oldRuns() {
			h.outcome.Rank = nil
			continue
		}
		h.outcome.Rank = new(len(r.peers))
		r.peers = append(r.peers, names[i])
	}
}

func (r *rollout) checkCardLimit() error {
	cards := 0
	for _, h := range r.active() {
		cards += len(h.planned.GPUs)
	}
	return r.pool.Config.Limits.CheckCards(cards)
}
