package fleet

import (
	"context"

	"github.com/fleet/fleet/internal/launch/run"
)

// RunOptions say what Run starts.
type RunOptions = run.Options

// Run starts one job on the best host, and returns without waiting for it. A usage
// error comes with no results. Otherwise every host has one, at most one has a
// job, and the error may wrap ErrNoFreeGPU. With Nodes, so many hosts have one of
// its ranks each; after an error none runs, as far as can be known. On a
// cluster's login node the job is submitted, and may wait.
func (f *Fleet) Run(ctx context.Context, options RunOptions) ([]Result[[]Job], error) {
	return run.Start(ctx, f.pool, options)
}
