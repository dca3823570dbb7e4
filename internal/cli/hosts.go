package cli

import (
	"context"

	"github.com/fleet/fleet/internal/hosts"
)

func (a *app) hostsCommand() command {
	return command{
		name: "hosts", summary: "list the hosts of a set, without connecting",
		description: `Lists the hosts of a set, where the ssh config sends each, the cards that fleet
may use there, and their groups.

Example:
  fleet on machines excluding 'gpu[3-4]' hosts`,
		run: func(ctx context.Context, _ []string) error {
			return a.withPool(ctx, func(pool *hosts.Pool) error {
				a.term.Hosts(pool.Describe(ctx))
				return nil
			})
		},
	}
}
