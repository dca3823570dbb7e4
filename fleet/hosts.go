package fleet

import (
	"context"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/remote"
)

// A HostInfo is what the configuration says of a host.
type HostInfo struct {
	Address   remote.Address // zero for this machine
	Groups    []string
	AllowGPUs []int
}

// Hosts tells where each host would be reached. It does not connect.
func (f *Fleet) Hosts(ctx context.Context) []Result[HostInfo] {
	groups := f.pool.Config.HostGroups().Of(f.pool.Names())
	return hosts.Collect(ctx, f.pool, func(_ int, h *hosts.Host) (info HostInfo, err error) {
		info = HostInfo{Groups: groups[h.Target.Name], AllowGPUs: h.Config.AllowGPUs}
		if !h.Target.IsLocal() {
			info.Address, err = f.pool.Dialer.Resolve(ctx, h.Target)
		}
		return info, err
	})
}
