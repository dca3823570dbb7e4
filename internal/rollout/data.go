package rollout

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
)

// container returns the rollout's, with the data folders in the folder that it starts in.
func (h *hostRollout) container() *job.Container {
	r := h.rollout
	c := r.Container(r.Image)
	c.Volumes = r.data.AddVolumes(c.Volumes, cmp.Or(workDirIn(c.DockerArgs), h.image.Config.WorkingDir, "/"))
	return c
}

// workDirIn returns the folder that flags of "docker run" name as the working one, or "".
func workDirIn(args []string) (dir string) {
	for i, arg := range args {
		flag, value, hasValue := strings.Cut(arg, "=")
		switch {
		case flag != "-w" && flag != "--workdir":
		case hasValue:
			dir = value
		case i+1 < len(args):
			dir = args[i+1]
		}
	}
	return dir
}

func (r *rollout) allLackData() bool {
	return len(r.hosts) > 0 && !slices.ContainsFunc(r.hosts, func(h *hostRollout) bool { return !hosts.LacksData(h.err) })
}
