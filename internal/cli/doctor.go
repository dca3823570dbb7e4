package cli

import (
	"context"

	"github.com/fleet/fleet/internal/doctor"
	"github.com/fleet/fleet/internal/hosts"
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
			return a.withNewLogins(ctx, func(pool *hosts.Pool) error {
				a.term.Doctor(doctor.Run(ctx, pool))
				return nil
			})
		},
	}
}
