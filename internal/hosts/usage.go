package hosts

import (
	"context"
	"errors"
	"time"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/usage"
)

// Ledgers returns what each host tells of the use of its cards since that time.
func (p *Pool) Ledgers(ctx context.Context, since time.Time) []Result[[]usage.Entry] {
	return Each(ctx, p, func(h *Host, _ hostconn.Host) ([]usage.Entry, error) { return h.Ledger(ctx, since) })
}

// Ledger reads the ledgers of a connected host. usage.Once makes those of several hosts fit to be added up.
func (h *Host) Ledger(ctx context.Context, since time.Time) ([]usage.Entry, error) {
	if scheduler := h.Backend.Capabilities().Scheduler; scheduler != "" {
		return nil, hint.With(errors.New("it is a "+scheduler+" cluster, which keeps its own accounts"),
			"ask sreport on the login node, and leave the host out with 'excluding'")
	}
	h.Step("read", "")
	return usage.Read(ctx, h.Pool.HostOf(h.Conn), since)
}
