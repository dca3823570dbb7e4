package job

import "slices"

// CardVariables are all those by which an Access holds a job to its cards.
var CardVariables = []string{
	"CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "NVIDIA_VISIBLE_DEVICES",
	"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "AMD_VISIBLE_DEVICES",
}

// An Access says how a job is given its cards, and kept off all others. The cards' vendor fills it in,
// so that a runtime need not know whose they are. The zero value gives no card.
type Access struct {
	// ProcessVariables hold a process of the host to the cards.
	ProcessVariables []string `json:"process_variables,omitempty"`
	// ContainerVariables are for a container that has only these cards' device nodes,
	ContainerVariables []string `json:"container_variables,omitempty"`
	// and OpenVariables also for one that has those of other cards too.
	OpenVariables []string `json:"open_variables,omitempty"`
	// IsOpen says that the driver shows every card to any container that has one, as on WSL2.
	IsOpen bool `json:"is_open,omitempty"`

	// ToolkitIDs are what NVIDIA's container toolkit is asked for. It adds the nodes and the driver's libraries.
	ToolkitIDs []string `json:"toolkit_ids,omitempty"`
	// Devices are the nodes that a container is given by path, and Groups the ids of the groups that may open them.
	Devices []string `json:"devices,omitempty"`
	Groups  []int    `json:"groups,omitempty"`

	// Nodes are the nodes that stand for these cards, and OtherNodes those of the host's other cards.
	// A container must have all of the first and none of the second. Both are nil where they are not known.
	Nodes      []string `json:"nodes,omitempty"`
	OtherNodes []string `json:"other_nodes,omitempty"`
}

// Join returns the access to the cards of both, which are of different vendors. Their nodes are left to the caller.
func (a Access) Join(other Access) Access {
	return Access{
		ProcessVariables:   slices.Concat(a.ProcessVariables, other.ProcessVariables),
		ContainerVariables: slices.Concat(a.ContainerVariables, other.ContainerVariables),
		OpenVariables:      slices.Concat(a.OpenVariables, other.OpenVariables),
		IsOpen:             a.IsOpen || other.IsOpen,
		ToolkitIDs:         slices.Concat(a.ToolkitIDs, other.ToolkitIDs),
		Devices:            slices.Concat(a.Devices, other.Devices),
		Groups:             slices.Concat(a.Groups, other.Groups),
	}
}

// ProcessEnv returns the variables of a job that runs as a process of the host. The last of a name wins.
func (a Access) ProcessEnv() []string {
	return slices.Concat([]string{"CUDA_VISIBLE_DEVICES="}, a.ProcessVariables)
}

// ContainerEnv returns the variables of a job's container. The last of a name wins.
func (a Access) ContainerEnv(seesEveryCard bool) []string {
	env := slices.Concat([]string{"NVIDIA_VISIBLE_DEVICES=void"}, a.ContainerVariables)
	if seesEveryCard || a.IsOpen {
		env = slices.Concat(env, []string{"CUDA_VISIBLE_DEVICES="}, a.OpenVariables)
	}
	return env
}
