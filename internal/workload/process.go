package workload

import (
	"context"
	"errors"
	"path"
	"slices"

	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/environment"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/launch"
)

// Process is the launch.Workload of a job that runs as a plain process.
type Process struct {
	Project Project
	// Environment is nil if the job gets none.
	Environment *job.Environment
}

// NewProcess returns a job of the project, in its [environment]. clusterModules are those that a scheduler loads for it.
func NewProcess(c *config.Config, project Project, clusterModules []string) (Process, error) {
	if project.files == nil {
		return Process{}, nil
	}
	e, err := environment.Load(c, project.files, clusterModules)
	return Process{Project: project, Environment: e.StartingIn(project.dir)}, err
}

// Expect implements launch.Workload.
func (w Process) Expect(conn hostconn.Host) { w.Project.expect(conn) }

// Prepare implements launch.Workload.
func (w Process) Prepare(ctx context.Context, h *hosts.Host, conn hostconn.Host, person job.Person) (launch.Prepared, error) {
	uploaded, err := w.Project.upload(ctx, h, conn, person, job.KindProcess)
	if err == nil && uploaded.stage != nil {
		uploaded.env, err = conn.Env(ctx, w.Project.env, uploaded.stage.FrozenDir())
	}
	prepared := preparedProcess{upload: uploaded, project: w.Project}
	if err == nil {
		prepared.environment, err = environment.Make(ctx, h, uploaded.stage, w.Environment, uploaded.env)
	}
	if err != nil {
		prepared.Close(ctx)
		return nil, err
	}
	return prepared, nil
}

type preparedProcess struct {
	upload
	project     Project
	environment *job.Environment
}

func (p preparedProcess) Complete(spec job.Spec) (job.Spec, error) {
	spec.Env = slices.Concat(rankDefaults(spec), p.env, spec.Env)
	if p.stage == nil {
		return spec, nil
	}
	spec.Stage = p.stage.Spec("")
	spec.Environment = p.environment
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
