package fleet

import (
	"context"

	"github.com/fleet/fleet/internal/registry"
)

// DockerLoginOptions say where and as whom DockerLogin logs in.
type DockerLoginOptions = registry.LoginOptions

// LoggedIn tells how a host keeps a registry's password.
type LoggedIn = registry.LoggedIn

// DockerLogin logs every host's Docker in to a registry. One host goes first, and
// if the registry refuses it the rest are Skipped, so that a typing mistake locks no account.
func (f *Fleet) DockerLogin(ctx context.Context, options DockerLoginOptions) []Result[LoggedIn] {
	return registry.Login(ctx, f.pool, options)
}
