package fleet

import (
	"context"

	"github.com/fleet/fleet/internal/hosts"
)

// A HostInfo is what the configuration says of a host.
type HostInfo = hosts.Info

// Hosts tells where each host would be reached. It does not connect.
func (f *Fleet) Hosts(ctx context.Context) []Result[HostInfo] { return f.pool.Describe(ctx) }
