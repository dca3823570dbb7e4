package workload

import (
	"context"
	"path"
	"slices"

	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/engine"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/launch"
	"github.com/fleet/fleet/internal/workspace"
)

// workDir is where a job in an image finds the project.
const workDir = job.WorkInside

// Image is the launch.Workload of a job in a container of an image.
type Image struct {
	Project Project
	Name    string
	Volumes []string
	Modules []string // that a cluster loads for the job
	Env     []string // the user's own, which messages must not show
}

// Expect implements launch.Workload.
func (w Image) Expect(conn hostconn.Host) { w.Project.expect(conn) }

// Prepare implements launch.Workload.
func (w Image) Prepare(ctx context.Context, h *hosts.Host, conn hostconn.Host, person job.Person) (launch.Prepared, error) {
	env, err := conn.Env(ctx, w.Project.env, workDir)
	if err != nil {
		return nil, err
	}
	if len(w.Volumes) > 0 && h.Backend.Capabilities().Docker { // a cluster's nodes may have folders that its login node lacks
		if _, err := docker.RunPreflight(ctx, conn, docker.Spec{Volumes: w.Volumes}, "", ""); err != nil {
			return nil, err
		}
	}
	chosen, image, err := FetchImage(ctx, h, conn, job.Container{Image: w.Name, Volumes: w.Volumes}, w.Modules)
	if err != nil {
		return nil, err
	}
	if image.Warning != "" {
		h.Warn(image.Warning)
	}
	uploaded, err := w.Project.upload(ctx, h, conn, person, job.KindContainer)
	if user := workspace.OtherUser(image.User); err == nil && uploaded.stage != nil && user != "" {
		err = uploaded.stage.MakeWritable(ctx, []workspace.Writable{{Path: uploaded.stage.FrozenDir(), User: user}})
	}
	uploaded.env = slices.Concat(env, w.Env)
	prepared := preparedImage{uploaded, w, image, chosen}
	if err != nil {
		prepared.Close(ctx)
		return nil, err
	}
	return prepared, nil
}

// FetchImage returns the engine that can run such a container on the host, and has it get the image.
func FetchImage(
	ctx context.Context, h *hosts.Host, conn hostconn.Host, c job.Container, modules []string,
) (engine.Engine, engine.Image, error) {
	chosen, err := engine.For(ctx, h, conn, c.Image, modules)
	if err == nil {
		err = chosen.Check(c)
	}
	if err != nil {
		return chosen, engine.Image{}, err
	}
	image, err := chosen.Fetch(ctx, conn, c.Image, h.Log("pull"))
	return chosen, image, err
}

type preparedImage struct {
	upload
	image   Image
	fetched engine.Image
	engine  engine.Engine
}

func (p preparedImage) Complete(spec job.Spec) (job.Spec, error) {
	spec.Env = slices.Concat([]string{"PYTHONUNBUFFERED=1"}, rankDefaults(spec), p.env, spec.Env)
	// Data loaders need more than Docker's 64 MB of shared memory.
	c := &job.Container{Image: p.image.Name, Volumes: slices.Clone(p.image.Volumes), Init: true, ShmSize: "8g"}
	c.ImageID, c.Defaults = p.fetched.ID, p.fetched.Defaults
	spec.Runtime, spec.Container = p.engine.Runtime, c
	if spec.Node != nil {
		c.Network = "host" // ranks reach each other on ports of their own choice
	}
	if p.stage == nil {
		return spec, nil
	}
	spec.Stage = p.stage.Spec("run")
	spec.Dir = job.Text(path.Join(workDir, p.image.Project.dir))
	c.Volumes = append(c.Volumes, p.stage.FrozenDir()+":"+workDir)
	for _, output := range p.image.Project.outputs {
		c.Volumes = append(c.Volumes, p.stage.OutputDir(output)+":"+path.Join(workDir, output))
	}
	c.Volumes = spec.Data.AddVolumes(c.Volumes, workDir)
	return spec, nil
}

func (p preparedImage) ExplainStart(failure string) error {
	return p.engine.ExplainStart(p.Redact(failure))
}
