package fleet

import (
	"context"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hosts"
)

// Availability tells of every card whether it is free, or who holds it.
func (f *Fleet) Availability(ctx context.Context, options ProbeOptions) []Result[gpuprobe.Snapshot] {
	return f.pool.Availability(ctx, options)
}

// ProbeOptions steer a probe of the cards.
type ProbeOptions = hosts.ProbeOptions

// Watch probes every host again and again until ctx ends. show is called from many goroutines.
func (f *Fleet) Watch(ctx context.Context, interval time.Duration, options ProbeOptions, show func(Result[gpuprobe.Snapshot])) {
	f.pool.Watch(ctx, interval, options, show)
}
