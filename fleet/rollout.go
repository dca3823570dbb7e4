package fleet

import (
	"context"

	"github.com/fleet/fleet/internal/rollout"
)

type (
	// RolloutOptions say what Rollout starts, and how.
	RolloutOptions = rollout.Options
	// RolledOut tells what a rollout did on a host.
	RolledOut = rollout.Outcome
)

// Rollout replaces the container of one name on every host. A usage error, or
// one about the source of the image, comes with no results.
func (f *Fleet) Rollout(ctx context.Context, options RolloutOptions) ([]Result[RolledOut], error) {
	return rollout.Run(ctx, f.pool, options)
}
