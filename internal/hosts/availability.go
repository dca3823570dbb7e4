package hosts

import (
	"context"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/placement"
)

// Availability tells of every card whether it is free, or who holds it.
func (p *Pool) Availability(ctx context.Context, options ProbeOptions) []Result[gpuprobe.Snapshot] {
	return Each(ctx, p, func(h *Host, _ hostconn.Host) (gpuprobe.Snapshot, error) { return h.Probe(ctx, options) })
}

// Rank orders the hosts of an Availability for a job that needs request. A Count of 0 asks for no card.
func (p *Pool) Rank(looks []Result[gpuprobe.Snapshot], request gpuprobe.Request) []gpuprobe.Standing {
	var answered []gpuprobe.Snapshot
	for _, look := range looks {
		if look.Err == nil && look.Value.Scheduler == "" {
			answered = append(answered, look.Value)
		}
	}
	ranked := gpuprobe.Rank(answered, request, p.Config.Limits.Load())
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

// Queue returns everybody's waiting work on each host, first in line first.
func (p *Pool) Queue(ctx context.Context) []Result[[]placement.Standing] {
	return Each(ctx, p, func(h *Host, conn hostconn.Host) ([]placement.Standing, error) {
		h.Step("probe", "")
		return h.Backend.Queue(ctx, conn, h.ProbeOptions(ProbeOptions{}))
	})
}

// QueueAt returns the waiting work of a host that has just given snapshot. Only a scheduler has to be asked again.
func (h *Host) QueueAt(ctx context.Context, conn hostconn.Host, snapshot gpuprobe.Snapshot) ([]placement.Standing, error) {
	if h.Backend.Capabilities().Scheduler == "" {
		return placement.Queue(snapshot), nil
	}
	return h.Backend.Queue(ctx, conn, h.ProbeOptions(ProbeOptions{}))
}
