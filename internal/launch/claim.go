package launch

import (
	"context"

	"github.com/fleet/fleet/internal/backend"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hosts"
)

// Claim has a host place jobs under its launch lock, and hold their cards. It is the pipeline's step, and a rollout's.
func Claim(ctx context.Context, h *hosts.Host, request backend.Request, probe hosts.ProbeOptions) (backend.Reservation, error) {
	conn, err := h.Connect(ctx)
	if err != nil {
		return nil, err
	}
	request.Probe, request.LockTimeout = h.ProbeOptions(probe), h.LockTimeout()
	request.Waiting = func(reason string) { h.Step("wait", reason) }
	request.Warn = h.Warn
	reservation, err := h.Backend.Submit(ctx, conn, request)
	if err != nil {
		return nil, explain(ctx, h, err)
	}
	h.Warn(reservation.Warnings()...)
	return reservation, nil
}

// explain names a full disk, if that is behind err.
func explain(ctx context.Context, h *hosts.Host, err error) error {
	if protocol.KindOf(err) == protocol.NoRoom {
		return err
	}
	return h.ExplainDisk(ctx, err)
}
