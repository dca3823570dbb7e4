package fleet

import (
	"context"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hostconn"
)

// ProbeOptions steer a look at the cards.
type ProbeOptions struct {
	// Exec asks every running container for its device nodes.
	Exec bool
}

// Availability tells of every card whether it is free, or who holds it.
func (f *Fleet) Availability(ctx context.Context, options ProbeOptions) []Result[gpuprobe.Snapshot] {
	return each(ctx, f, func(h *host, _ hostconn.Host) (gpuprobe.Snapshot, error) { return h.probe(ctx, options) })
}

func (h *host) probeOptions(options ProbeOptions) gpuprobe.Options {
	config := h.fleet.config
	return gpuprobe.Options{
		Timeout: h.fleet.options.SSH.Timeout, Exec: options.Exec, AllowGPUs: h.config.AllowGPUs,
		IgnoreContainers: config.Probe.IgnoreContainers, RemoteDir: config.RemoteDir, LockTimeout: h.lockTimeout,
	}
}

func (h *host) connectAndProbe(ctx context.Context, options ProbeOptions) (gpuprobe.Snapshot, error) {
	if _, err := h.connect(ctx); err != nil {
		return gpuprobe.Snapshot{}, err
	}
	return h.probe(ctx, options)
}

// probe looks at a connected host.
func (h *host) probe(ctx context.Context, options ProbeOptions) (gpuprobe.Snapshot, error) {
	h.step("probe", "")
	if h.config.Scheduler != "" {
		return h.probeCluster(ctx)
	}
	look := h.probeOptions(options)
	// Connecting and looking share one time-out, but a look gets a moment however late it begins.
	look.Timeout = max(look.Timeout-h.dialTime, min(look.Timeout/2, time.Second))
	snapshot, err := gpuprobe.Probe(ctx, h.conn, look)
	h.warn(snapshot.Warnings...)
	return snapshot, err
}

// Rank orders the hosts of an Availability for a job that needs request. A Count of 0 asks for no card.
func (f *Fleet) Rank(looks []Result[gpuprobe.Snapshot], request gpuprobe.Request) []gpuprobe.Standing {
	var answered []gpuprobe.Snapshot
	for _, look := range looks {
		if look.Err == nil && look.Value.Partitions == nil {
			answered = append(answered, look.Value)
		}
	}
	ranked := gpuprobe.Rank(answered, request, f.config.Limits.Load())
	standings := make([]gpuprobe.Standing, len(looks))
	for i, look := range looks {
		if standings[i].Reason = string(look.Status); look.Err == nil && look.Value.Partitions != nil {
			standings[i].Reason = errLoginNode.Error()
		} else if look.Err == nil {
			standings[i], ranked = ranked[0], ranked[1:]
		}
	}
	return standings
}
