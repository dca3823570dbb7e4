package fleet

import (
	"context"

	"github.com/fleet/fleet/internal/launch/deploy"
)

// DeployOptions say what Deploy starts.
type DeployOptions = deploy.Options

// Deployed tells what a deploy did on a host.
type Deployed = deploy.Deployed

// Deploy fills free cards with a Compose service. A usage error comes with no
// results. Otherwise every host has one, and the error may wrap ErrNoFreeGPU.
func (f *Fleet) Deploy(ctx context.Context, options DeployOptions) ([]Result[Deployed], error) {
	return deploy.Run(ctx, f.pool, options)
}
