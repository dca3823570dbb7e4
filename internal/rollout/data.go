package rollout

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/straggler"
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

// passOverForData comes before the hosts are ranked. One that is slow to answer keeps its place, and is checked with its plan.
func (r *rollout) passOverForData(ctx context.Context) {
	if len(r.data) == 0 {
		return
	}
	oneHasData := false
	survey := r.survey(ctx, (*hostRollout).checkData, func(*hostRollout) { oneHasData = true })
	defer survey.Close()
	policy := straggler.Policy{Enough: func() bool { return oneHasData && !r.needsEveryAnswer() }, Grace: grace, Hold: r.pool.IsAsking}
	survey.AwaitBy(policy)
}

// checkData also finds out what stays on a host that is passed over.
func (h *hostRollout) checkData(ctx context.Context) error {
	if h.hasData {
		return nil
	}
	err := hosts.CheckData(ctx, h.conn, h.rollout.data)
	h.hasData = err == nil
	if hosts.LacksData(err) {
		if err := h.findOld(ctx, config.ContainerKeys{}); err != nil {
			return err
		}
	}
	return err
}

func (r *rollout) allLackData() bool {
	return len(r.hosts) > 0 && !slices.ContainsFunc(r.hosts, func(h *hostRollout) bool { return !hosts.LacksData(h.err) })
}
