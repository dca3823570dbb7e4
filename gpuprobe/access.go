package gpuprobe

import (
	"cmp"
	"slices"

	"github.com/fleet/fleet/gpuprobe/internal/amd"
	"github.com/fleet/fleet/gpuprobe/internal/driver"
	"github.com/fleet/fleet/gpuprobe/internal/nvidia"
	"github.com/fleet/fleet/internal/job"
)

// AccessTo returns how a job gets the cards with these UUIDs. s must come from a probe of this process.
func (s Snapshot) AccessTo(uuids []string) job.Access {
	var nodes, otherNodes []string
	given, hasVendor := map[Vendor][]driver.Card{}, map[Vendor]bool{}
	for _, gpu := range s.GPUs {
		vendor := cmp.Or(gpu.Vendor, NVIDIA)
		hasVendor[vendor] = true
		if !slices.Contains(uuids, gpu.UUID) {
			otherNodes = append(otherNodes, gpu.Node)
			continue
		}
		nodes = append(nodes, gpu.Node)
		card := *cmp.Or(gpu.asRead, &driver.Card{UUID: gpu.UUID, Node: gpu.Node})
		given[vendor] = append(given[vendor], card)
	}
	access := nvidia.Access(given[NVIDIA])
	if hasVendor[AMD] {
		access = access.Join(amd.Access(given[AMD], hasVendor[NVIDIA]))
	}
	if len(uuids) > 0 {
		access.Nodes = distinctNodes(nodes, nil)
		access.OtherNodes = distinctNodes(otherNodes, nodes) // the slices of a GPU have one node
	}
	return access
}

func distinctNodes(nodes, except []string) (distinct []string) {
	for _, node := range nodes {
		if node != "" && !slices.Contains(distinct, node) && !slices.Contains(except, node) {
			distinct = append(distinct, node)
		}
	}
	return distinct
}

// AccessToNone returns what keeps a job off all cards of a host that has not been probed.
func AccessToNone(hasFile func(path string) bool) job.Access {
	if hasFile(amd.ControlNode) {
		return amd.Access(nil, true)
	}
	return job.Access{}
}
