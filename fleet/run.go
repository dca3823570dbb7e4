package fleet

import (
	"context"
	"io"

	"github.com/fleet/fleet/internal/launch"
	"github.com/fleet/fleet/internal/launch/run"
	"github.com/fleet/fleet/internal/ranks"
)

// RunOptions say what Run starts.
type RunOptions = run.Options

// ErrOutranked is why Run skips a host that had room.
var ErrOutranked = launch.ErrOutranked

// Run starts one job on the best host, and returns without waiting for it. A usage
// error comes with no results. Otherwise every host has one, at most one has a
// job, and the error may wrap ErrNoFreeGPU. With Nodes, so many hosts have one of
// its ranks each; after an error none runs, as far as can be known. On a
// cluster's login node the job is submitted, and may wait.
func (f *Fleet) Run(ctx context.Context, options RunOptions) ([]Result[[]Job], error) {
	return run.Start(ctx, f.pool, options)
}

// AttachRanks is Attach for the results of a Run with Nodes. It passes on each
// rank's output to the writers that output returns for it, and stops all ranks
// once one has failed or was stopped. It returns the ranks as they ended, and the
// index among them of the first that failed, else of one that was stopped, or -1.
func (f *Fleet) AttachRanks(ctx context.Context, started []Result[[]Job], output func(host string, j Job) (stdout, stderr io.Writer),
) (ended []Result[[]Job], first int) {
	return ranks.Attach(ctx, f.pool, started, output)
}
