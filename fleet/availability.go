package fleet

import (
	"context"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
)

// Availability tells of every card whether it is free, or who holds it.
func (f *Fleet) Availability(ctx context.Context, options ProbeOptions) []Result[gpuprobe.Snapshot] {
	return hosts.Each(ctx, f.pool, func(h *hosts.Host, _ hostconn.Host) (gpuprobe.Snapshot, error) { return h.Probe(ctx, options) })
}

// Rank orders the hosts of an Availability for a job that needs request. A Count of 0 asks for no card.
func (f *Fleet) Rank(looks []Result[gpuprobe.Snapshot], request gpuprobe.Request) []gpuprobe.Standing {
	var answered []gpuprobe.Snapshot
	for _, look := range looks {
		if look.Err == nil && look.Value.Scheduler == "" {
			answered = append(answered, look.Value)
		}
	}
	ranked := gpuprobe.Rank(answered, request, f.pool.Config.Limits.Load())
	standings := make([]gpuprobe.Standing, len(looks))
	for i, look := range looks {
		switch {
		case look.Err != nil:
			standings[i].Reason = string(look.Status)
		case look.Value.Scheduler != "":
			standings[i].Reason = "it is a " + look.Value.Scheduler + " login node"
		default:
			standings[i], ranked = ranked[0], ranked[1:]
		}
	}
	return standings
}

// ProbeOptions steer a probe of the cards.
type ProbeOptions = hosts.ProbeOptions

// FirstLook is Availability for a view that Watch goes on to fill: it returns
// soon after most hosts have answered, with the stragglers Skipped.
func (f *Fleet) FirstLook(ctx context.Context, options ProbeOptions) []Result[gpuprobe.Snapshot] {
	return f.pool.FirstLook(ctx, options)
}

// Watch probes every host again and again until ctx ends. show is called from many goroutines.
func (f *Fleet) Watch(ctx context.Context, interval time.Duration, options ProbeOptions, show func(Result[gpuprobe.Snapshot])) {
	f.pool.Watch(ctx, interval, options, show)
}
