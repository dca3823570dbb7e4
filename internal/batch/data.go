package batch

import (
	"context"
	"fmt"
	"strings"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/workspace"
)

// checkData returns why the host is passed over, if it lacks a folder of [data]. err is for a host that cannot tell.
func (s *batchHost) checkData(ctx context.Context) (lack, err error) {
	if s.batch.needsNoCode() || !s.wanted {
		return nil, nil
	}
	err = hosts.CheckData(ctx, s.host, s.batch.code.data)
	if hosts.LacksData(err) {
		return err, nil
	}
	return nil, err
}

// checkWorkdir refuses a task whose outputs would all lie in a data folder, from which nothing is fetched.
func (c *code) checkWorkdir(r *taskDef) error {
	if _, isData := c.data.OnHost(r.workdir); isData && r.outputs != "" {
		return c.file.refuse(fmt.Sprintf("the workdir %q lies in a folder of [data], from which no outputs are fetched", r.workdir),
			"work in another folder, or write the results to $FLEET_OUT")
	}
	return nil
}

// openCode returns a stage that has today's code, with what stands for the data folders on this host.
func (s *batchHost) openCode(ctx context.Context, key string) (*workspace.Stage, error) {
	code := s.batch.code
	data, err := s.host.LocateData(ctx, code.data)
	if err != nil {
		return nil, err
	}
	kind := job.KindProcess
	if code.file.inContainers() {
		kind = job.KindContainer
	}
	// Tasks that share a folder write to it. The others get copies.
	isReadOnly := code.file.submission == nil
	frozen := workspace.Code{Files: append(workspace.DataEntries(data, kind), code.files...), IsReadOnly: isReadOnly, Git: code.git}
	return workspace.OpenFrozen(ctx, s.host, key, frozen, s.uploaded)
}

// withData returns the volumes of a task's container, with the data folders. The task may move to a host with another home.
func withData(volumes []string, data job.Data) (all []string) {
	data = data.WithHome(job.Placeholder("HOME"))
	for _, volume := range volumes {
		source, rest, _ := strings.Cut(volume, ":")
		name, isInCopy := strings.CutPrefix(source, job.Placeholder(job.WorkVariable)+"/")
		if hostPath, isData := data.OnHost(name); isInCopy && isData {
			volume = hostPath + ":" + rest
		}
		all = append(all, volume)
	}
	return data.AddVolumes(all, workInside)
}
