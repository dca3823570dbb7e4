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
	Env     []string // the user's own, which messages must not show
}

// Prepare implements launch.Workload.
func (w Image) Prepare(ctx context.Context, h *hosts.Host, conn hostconn.Host, person job.Person) (launch.Prepared, error) {
	env, err := conn.Env(ctx, w.Project.env, workDir)
	if err != nil {
		return nil, err
	}
	if len(w.Volumes) > 0 {
		if _, err := docker.RunPreflight(ctx, conn, docker.Spec{Volumes: w.Volumes}, "", ""); err != nil {
			return nil, err
		}
	}
	chosen, image, err := FetchImage(ctx, h, conn, w.Name)
	if err != nil {
		return nil, err
	}
	uploaded, err := w.Project.upload(ctx, h, conn, person, job.KindContainer)
	if user := workspace.OtherUser(image.User); err == nil && uploaded.stage != nil && user != "" {
		err = uploaded.stage.MakeWritable(ctx, []workspace.Writable{{Path: uploaded.stage.FrozenDir(), User: user}})
	}
	uploaded.env = slices.Concat(env, w.Env)
	prepared := preparedImage{uploaded, w, image.ID, chosen}
	if err != nil {
		closeNow(ctx, prepared)
		return nil, err
	}
	return prepared, nil
}

// FetchImage returns the host's engine, which pulls the image if it lacks it.
func FetchImage(ctx context.Context, h *hosts.Host, conn hostconn.Host, name string) (engine.Engine, engine.Image, error) {
	chosen, err := engine.Choose(ctx, conn)
	if err != nil {
		return chosen, engine.Image{}, err
	}
	image, err := chosen.Fetch(ctx, conn, name, h.Log("pull"))
	return chosen, image, err
}

type preparedImage struct {
	upload
	image   Image
	imageID string
	engine  engine.Engine
}

func (p preparedImage) Complete(spec job.Spec) (job.Spec, error) {
	spec.Env = slices.Concat([]string{"PYTHONUNBUFFERED=1"}, rankDefaults(spec), p.env, spec.Env)
	// Data loaders need more than Docker's 64 MB of shared memory.
	c := &job.Container{Image: p.image.Name, ImageID: p.imageID, Volumes: slices.Clone(p.image.Volumes), Init: true, ShmSize: "8g"}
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
