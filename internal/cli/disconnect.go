package cli

import (
	"context"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/remote"
)

func (a *app) disconnectCommand() command {
	return command{
		name: "disconnect", summary: "end the logins that fleet keeps open between commands",
		description: `Ends all kept logins, or with 'on SET' only those to some hosts. Jobs go on, and
so does a command that is using a login. fleet keeps a login for ten minutes
after its last use; keep_connections in ~/.config/fleet/fleet.toml changes that.

Examples:
  fleet disconnect
  fleet on gpu1 disconnect`,
		run: func(ctx context.Context, _ []string) error {
			if !a.namesHosts() && len(a.exclude) == 0 && a.machineFile == "" {
				a.term.Disconnected(remote.DropAllKept(ctx))
				return nil
			}
			return a.withPool(ctx, func(pool *hosts.Pool) error {
				a.term.Disconnected(pool.DropKept(ctx))
				return nil
			})
		},
	}
}

// withNewLogins is withPool for a command that tests or changes how the user logs in.
func (a *app) withNewLogins(ctx context.Context, work func(*hosts.Pool) error) error {
	a.needsNewLogins = true
	return a.withPool(ctx, func(pool *hosts.Pool) error {
		pool.DropKept(ctx)
		defer pool.DropKept(context.WithoutCancel(ctx)) // another command may have logged in meanwhile
		return work(pool)
	})
}
