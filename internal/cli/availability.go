package cli

import (
	"context"
	"slices"

	"github.com/fleet/fleet/fleet"
	"github.com/fleet/fleet/gpuprobe"
)

func (a *app) availabilityCommand() command {
	var (
		kind  gpuprobe.Request
		probe fleet.ProbeOptions
	)
	return command{
		name: "availability", alias: "free", summary: "show which cards are free, and who holds the others",
		description: `Shows every card. It is free if no container, process or fleet job holds it, and
unknown if that cannot be seen; only free cards are given out.

Examples:
  fleet on machines availability
  fleet on 'gpu[1-8]' free --gpu-memory 40G`,
		flags: append(cardKindFlags(&kind), probeFlag(&probe)),
		run: func(ctx context.Context, _ []string) error {
			return a.withFleet(ctx, func(f *fleet.Fleet) error {
				results := f.Availability(ctx, probe)
				for i := range results {
					results[i].Value.GPUs = slices.DeleteFunc(results[i].Value.GPUs, func(gpu gpuprobe.GPU) bool { return !kind.Fits(gpu) })
				}
				a.term.Availability(results)
				return nil
			})
		},
	}
}
