package workload

import (
	"context"
	"errors"
	"path"
	"slices"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/launch"
	"github.com/fleet/fleet/internal/transfer"
)

// Process is the launch.Workload of a job that runs as a plain process.
type Process struct{ Project Project }

// Prepare implements launch.Workload.
func (w Process) Prepare(ctx context.Context, h *hosts.Host, conn hostconn.Host, person job.Person) (launch.Prepared, error) {
	uploaded, err := w.Project.upload(ctx, h, conn, person, transfer.NewLink)
	if err == nil && uploaded.stage != nil {
		uploaded.env, err = conn.Env(ctx, w.Project.env, uploaded.stage.FrozenDir())
	}
	prepared := preparedProcess{uploaded, w.Project}
	if err != nil {
		closeNow(ctx, prepared)
		return nil, err
	}
	return prepared, nil
}

type preparedProcess struct {
	upload
	project Project
}

func (p preparedProcess) Complete(spec job.Spec) (job.Spec, error) {
	spec.Env = slices.Concat(rankDefaults(spec), p.env, spec.Env)
	if p.stage == nil {
		return spec, nil
	}
	spec.Stage = p.stage.Spec("")
	spec.Dir = job.Text(path.Join(p.stage.FrozenDir(), p.project.dir))
	spec.Folders = job.Words{p.stage.FrozenDir()}
	for _, output := range p.project.outputs {
		spec.Folders = append(spec.Folders, p.stage.OutputDir(output))
	}
	return spec, nil
}

func (preparedProcess) ExplainStart(failure string) error {
	return hint.With(errors.New(failure), "check that the login can write to remote_dir, and that its disk is not full")
}
