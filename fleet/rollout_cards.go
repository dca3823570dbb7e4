package fleet

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/hint"
)

// chooseCards picks the new container's cards: its predecessor's before free
// ones, and busy ones only to share.
func (b *berth) chooseCards(snapshot gpuprobe.Snapshot, predecessor string) ([]gpuprobe.GPU, error) {
	r := b.rollout
	if r.GPUs == 0 {
		return nil, nil
	}
	kind := gpuprobe.Request{Model: r.GPUModel, MemoryMiB: r.GPUMemoryMiB, Indexes: r.GPUIDs}
	var usable []gpuprobe.GPU
	for _, gpu := range filter(snapshot.Without(predecessor), kind.Fits) {
		if gpu.State != gpuprobe.Unusable {
			usable = append(usable, gpu)
		} else if r.GPUs == config.AllCards && (b.Config.AllowGPUs == nil || slices.Contains(b.Config.AllowGPUs, gpu.Index)) {
			b.Warn(fmt.Sprintf("card %d is left out: %s", gpu.Index, gpu.Reason))
		}
	}
	request := gpuprobe.Request{Count: int(r.GPUs)}
	if r.GPUs == config.AllCards {
		request.Count = max(len(usable), len(r.GPUIDs), 1)
	}
	if len(usable) < request.Count {
		return nil, hint.With(fmt.Errorf("too few cards: %d asked for, and %d here that fit and may be used", request.Count, len(usable)),
			"ask for fewer with --gpus N, or for none with --no-gpu")
	}

	inherited := snapshot.HeldBy(predecessor)
	rank := func(gpu gpuprobe.GPU) int {
		wasOurs := slices.ContainsFunc(inherited, func(held gpuprobe.GPU) bool { return held.UUID == gpu.UUID })
		return slices.Index([]bool{
			gpu.State == gpuprobe.Free && wasOurs, gpu.State == gpuprobe.Free,
			r.Share && gpu.State == gpuprobe.Busy && gpu.UUID != "" && wasOurs, r.Share && gpu.State == gpuprobe.Busy && gpu.UUID != "", true,
		}, true)
	}
	const free, unavailable = 1, 4
	for worst := range free + 1 {
		if groups := request.Groups(filter(usable, func(gpu gpuprobe.GPU) bool { return rank(gpu) <= worst })); groups != nil {
			return groups[0], nil
		}
	}
	slices.SortStableFunc(usable, func(x, y gpuprobe.GPU) int { return rank(x) - rank(y) })
	if chosen := usable[:request.Count]; rank(chosen[len(chosen)-1]) != unavailable {
		slices.SortFunc(chosen, func(x, y gpuprobe.GPU) int { return x.Index - y.Index })
		return chosen, nil
	}
	return nil, b.explainShortage(filter(usable, func(gpu gpuprobe.GPU) bool { return rank(gpu) == unavailable }))
}

func (b *berth) explainShortage(taken []gpuprobe.GPU) error {
	next := "'fleet availability' tells more"
	var reasons []string
	for _, gpu := range taken {
		var others []string
		for _, holder := range gpu.Holders {
			if holder.Name != b.rollout.Name || holder.User != b.old.User {
				others = append(others, strings.TrimSuffix(holder.Name+" of "+holder.User, " of "))
			}
		}
		switch {
		case others != nil:
			gpu.Reason, next = "held by "+strings.Join(others, ", "), "wait for them, ask for fewer with --gpus N, or add --share"
		case gpu.Holders != nil:
			gpu.Reason = "another rollout of that name has it, or it cannot be read"
		}
		reasons = append(reasons, fmt.Sprintf("card %d is %s: %s", gpu.Index, gpu.State, gpu.Reason))
	}
	return hint.With(errors.New("too few cards are free:\n"+strings.Join(reasons, "\n")), "%s", next)
}
