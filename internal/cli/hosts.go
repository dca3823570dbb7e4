package cli

import (
	"context"

	"github.com/fleet/fleet/fleet"
)

func (a *app) hostsCommand() command {
	return command{
		name: "hosts", summary: "list the hosts of a set, without connecting",
		description: `Lists the hosts of a set, where the ssh config sends each, the cards that fleet
may use there, and their groups.

Example:
  fleet on machines excluding 'gpu[3-4]' hosts`,
		run: func(ctx context.Context, _ []string) error {
			return a.withFleet(ctx, func(f *fleet.Fleet) error {
				a.term.Hosts(f.Hosts(ctx))
				return nil
			})
		},
	}
}
