package fleet

import (
	"cmp"
	"context"
	"os"

	"github.com/fleet/fleet/internal/dotenv"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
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

// A Sample is the seconds that each phase of one run took on one host.
type Sample = timing.Sample

// RolledOut tells what a rollout did on a host.
type RolledOut struct {
	Rank      int
	ImageID   string // of the new image
	BytesSent int64

	Running      Running // in a dry run, what would
	RunningImage string
	Jobs         []Job // the one that runs, or that was stopped
	Replaced     bool  // there was one running before

	Samples []Sample
}

type rollout struct {
	RolloutOptions
	fleet  *Fleet
	berths []*berth // as fleet.hosts
	source *ship.Source
	peers  []string // FLEET_HOSTS
	dotenv dotenv.JobEnv
}

// Rollout replaces the container of one name on every host. A usage error, or
// one about the source of the image, comes with no results.
func (f *Fleet) Rollout(ctx context.Context, options RolloutOptions) ([]Result[RolledOut], error) {
	r := &rollout{RolloutOptions: options, fleet: f}
	if err := r.settleOptions(); err != nil {
		return nil, err
	}
	for rank, h := range f.pool.Hosts {
		r.berths = append(r.berths, &berth{Host: h, rollout: r, result: RolledOut{Rank: rank, Running: RunningUnknown}})
	}
	if r.Ship {
		source, done, err := ship.OpenFrom(ctx, f.pool, r.Image, r.From)
		if err != nil {
			return nil, err
		}
		defer done()
		r.source = source
	}

	var err error
	if r.Stop {
		r.stopAll(ctx)
	} else if err = r.roll(ctx); hint.IsUsage(err) {
		return nil, err
	}
	results := make([]Result[RolledOut], len(r.berths))
	for i, b := range r.berths {
		b.letGo(ctx)
		results[i] = hosts.ResultOf(ctx, b.Host, b.result, b.err)
	}
	return results, err
}

func (r *rollout) roll(ctx context.Context) error {
	r.findPeers(ctx)
	if !r.needsEveryAnswer() {
		return r.rollAsReady(ctx)
	}
	r.each(ctx, r.active(), (*berth).survey)
	if err := r.checkLimit(); err != nil {
		return err
	}
	if r.DryRun {
		r.each(ctx, r.active(), (*berth).rehearse)
		return nil
	}
	first := 1
	if r.Cold {
		first = 0 // untimed: it shows that the image can be had and runs, before anything is removed
	}
	for run := first; run <= max(r.Repeat, 1) && (run == first || ctx.Err() == nil); run++ {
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
		r.each(ctx, r.active(), (*berth).chill)
	}
	r.getImages(ctx, run)
	if err := r.checkSameImage(r.active()); err != nil {
		r.skip(r.active(), imagesDiffer)
		return err
	}
	r.inWaves(ctx, r.active(), (*berth).swap)
	return nil
}

// findPeers names the hosts as the ssh configuration does, since an alias means nothing to the others.
func (r *rollout) findPeers(ctx context.Context) {
	for i, result := range r.fleet.Hosts(ctx) {
		if target := r.berths[i].Target; target.IsLocal() {
			name, _ := os.Hostname()
			r.peers = append(r.peers, cmp.Or(name, "localhost"))
		} else {
			r.peers = append(r.peers, cmp.Or(result.Value.Address.Host, target.Host))
		}
	}
}

func (r *rollout) checkLimit() error {
	cards := 0
	for _, b := range r.active() {
		cards += len(b.cards)
	}
	return r.fleet.pool.Config.Limits.CheckCards(cards)
}
