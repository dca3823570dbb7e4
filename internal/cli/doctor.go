package cli

import (
	"context"

	"github.com/fleet/fleet/fleet"
)

func (a *app) doctorCommand() command {
	return command{
		name: "doctor", summary: "check each host, and name what fails with its fix",
		description: `Checks the name, route, host key, login, SFTP, Docker, Compose, driver, GPU
toolkit, claims folder and disk space of each host, and names the first that
fails with its fix. A host without Docker or without GPUs is no failure. In the
table, * marks a version that differs from most hosts', and ! a warning.
It leaves nothing behind on the hosts.

Example:
  fleet on machines doctor`,
		run: func(ctx context.Context, _ []string) error {
			return a.withFleet(ctx, func(f *fleet.Fleet) error {
				a.term.Doctor(f.Doctor(ctx))
				return nil
			})
		},
	}
}
