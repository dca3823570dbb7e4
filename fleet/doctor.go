package fleet

import (
	"context"

	"github.com/fleet/fleet/internal/doctor"
)

// A Checkup is what Doctor found on a host: a check for each layer, from its name to its disk.
type Checkup = doctor.Report

// Doctor checks each layer of each host, and leaves nothing behind there.
// A host's error is that of its first layer that fails.
func (f *Fleet) Doctor(ctx context.Context) []Result[Checkup] { return doctor.Run(ctx, f.pool) }
