package gpuprobe

import (
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/job"
)

// AccessTo returns how a job gets the cards with these UUIDs.
func (s Snapshot) AccessTo(uuids []string) job.Access {
	if len(uuids) == 0 {
		return job.Access{}
	}
	list := strings.Join(uuids, ",")
	access := job.Access{
		ProcessVariables:   []string{"CUDA_VISIBLE_DEVICES=" + list},
		ContainerVariables: []string{"NVIDIA_VISIBLE_DEVICES=" + list},
		OpenVariables:      []string{"CUDA_VISIBLE_DEVICES=" + list},
		ToolkitIDs:         uuids,
	}
	for _, gpu := range s.GPUs {
		switch {
		case gpu.Node == "":
		case slices.Contains(uuids, gpu.UUID):
			access.Nodes = append(access.Nodes, gpu.Node)
		default:
			access.OtherNodes = append(access.OtherNodes, gpu.Node)
		}
	}
	return access
}
