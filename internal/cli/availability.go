package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
)

func (a *app) availabilityCommand() command {
	var (
		kind        gpuprobe.Request
		probe       = hosts.ProbeOptions{NoLinks: true}
		rank, noGPU bool
	)
	return command{
		name: "availability", alias: "free", summary: "show which cards are free, and who holds the others",
		description: `Shows every card. A card is free if no container, process or fleet job holds it,
and unknown if fleet cannot tell. Only free cards are given out.

Examples:
  fleet on machines availability
  fleet on 'gpu[1-8]' free --gpu-memory 40G`,
		flags: append(cardFlags(&kind, &noGPU), boolFlag("rank", "", "order the hosts as 'run' does, for a job with these GPU flags", &rank),
			probeFlag(&probe)),
		run: func(ctx context.Context, _ []string) error {
			if !rank && (noGPU || kind.Count > 0) {
				return hint.Usage(errors.New("--gpus and --no-gpu describe a job to rank the hosts for"), "add --rank")
			}
			if err := checkCardFlags(kind, noGPU); err != nil {
				return err
			}
			if !noGPU {
				kind.Count = max(kind.Count, 1)
			}
			return a.withPool(ctx, func(pool *hosts.Pool) error {
				results := pool.Availability(ctx, probe)
				if rank {
					a.term.Ranking(results, pool.Rank(results, kind))
					return nil
				}
				if len(results) == 1 && results[0].Host == "local" && len(results[0].Value.GPUs) == 0 && len(a.include) == 0 {
					defer a.term.Note("this is your own machine; name others as in 'fleet on gpu1,gpu2 availability'")
				}
				for i := range results {
					results[i].Value.GPUs = slices.DeleteFunc(results[i].Value.GPUs, func(gpu gpuprobe.GPU) bool { return !kind.Fits(gpu) })
				}
				a.term.Availability(results)
				return nil
			})
		},
	}
}
