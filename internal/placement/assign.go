package placement

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
)

const lastPort = 65535

// ErrPortTaken is wrapped by the Err of a host that lacks the port that a job needs.
var ErrPortTaken = errors.New("is taken")

// assign gives a job the cards of each start, and a name and a port that nothing else on the host has.
func assign(snapshot gpuprobe.Snapshot, spec job.Spec, starts []start) ([]job.Assignment, error) {
	snapshot.Names = slices.Clone(snapshot.Names)
	snapshot.Ports = slices.Clone(snapshot.Ports)
	if len(starts) > 0 && spec.Name != "" && snapshot.NameTaken(spec.Name) {
		return nil, hint.With(fmt.Errorf("a job called %s is running there", spec.Name), "choose another --name")
	}
	var assignments []job.Assignment
	for _, s := range starts {
		a := job.Assignment{Fraction: s.fraction, HeldUntil: s.heldUntil}
		if spec.Timeout == 0 {
			a.Timeout = snapshot.Queue.Rules.MaxTime
		}
		gpus := make([]gpuprobe.GPU, len(s.cards))
		for i, c := range s.cards {
			gpus[i] = *c.GPU
		}
		a = withCards(a, gpus)
		if len(gpus) > 0 { // a job's cards are of one kind
			a.Fraction *= snapshot.PartOfGPU(gpus[0])
		}
		a.Name = cmp.Or(spec.Name, nameFor(snapshot, spec.NamePrefix, a.GPUs))
		snapshot.Names = append(snapshot.Names, a.Name)
		if need := spec.Needs.Port; need != nil {
			port, err := freePort(snapshot, *need, a.GPUs)
			if err != nil {
				return nil, err
			}
			a.Port = port
			snapshot.Ports = append(snapshot.Ports, port)
		}
		assignments = append(assignments, a)
	}
	return assignments, nil
}

func withCards(a job.Assignment, gpus []gpuprobe.GPU) job.Assignment {
	for _, gpu := range gpus {
		a.GPUs = append(a.GPUs, gpu.Index)
	}
	a.GPUUUIDs, a.Link = uuidsOf(gpus), gpuprobe.WorstLink(gpus).Name
	return a
}

// nameFor returns PREFIX_0_1, or for a job without cards the first of PREFIX_cpu0, PREFIX_cpu1 and so on that is free.
func nameFor(snapshot gpuprobe.Snapshot, prefix string, indexes []int) string {
	if len(indexes) > 0 {
		return prefix + "_" + strings.ReplaceAll(job.JoinIndexes(indexes), ",", "_")
	}
	for n := 0; ; n++ {
		if name := prefix + "_cpu" + strconv.Itoa(n); !snapshot.NameTaken(name) {
			return name
		}
	}
}

func freePort(snapshot gpuprobe.Snapshot, need job.PortNeed, indexes []int) (int, error) {
	port := need.First
	if need.PlusIndex && len(indexes) > 0 {
		port += indexes[0]
	}
	for snapshot.PortTaken(port) {
		if need.Exact || port >= lastPort {
			return 0, fmt.Errorf("port %d %w", port, ErrPortTaken)
		}
		port++
	}
	return port, nil
}
