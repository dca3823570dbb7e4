package remote

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/fleet/fleet/remote/internal/kept"
	"github.com/fleet/fleet/remote/internal/sshconfig"
)

// InitKeeper is for fleet's own main, which passes its arguments. It lets Options.KeepFor run the program again, as the
// process that keeps logins. In that process it returns true once there is none left, and the program must then end.
func InitKeeper(args []string) (wasKeeper bool) { return kept.Init(args) }

// DropAllKept ends the user's kept logins, and counts them. One that is in use ends with the last command that has it.
func DropAllKept(ctx context.Context) int { return kept.DropAll(ctx) }

// DropKept is DropAllKept for the logins to some hosts, by any name.
func (d *Dialer) DropKept(ctx context.Context, targets []Target) int {
	if !kept.Exist() {
		return 0
	}
	resolved := make([]*sshconfig.Settings, len(targets))
	var group errgroup.Group
	group.SetLimit(16)
	for i, t := range targets {
		group.Go(func() error {
			if hops, err := d.login.Hops(ctx, d.requestFor(t)); err == nil && !t.IsLocal() { // else nothing can log in there
				resolved[i] = hops[0].Settings
			}
			return nil
		})
	}
	_ = group.Wait()
	return kept.Drop(ctx, slices.DeleteFunc(resolved, func(s *sshconfig.Settings) bool { return s == nil }))
}
