package compose

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
)

// A Task is one run of the service that the host starts by itself, later.
type Task struct {
	ID, Name string
	Batch    string // stands for the service in its labels
	GPUs     string // indexes, with commas
	GPUUUIDs []string

	Command []string // nil for the service's own
	Workdir string
	Env     []string // NAME=VALUE
	Volumes []string // SOURCE:TARGET[:MODE]
}

// TaskLibrary defines the sh functions that go with the variables from Task.
func TaskLibrary() string { return composeLibrary }

// Keep makes the image and what the service mounts outlast Close, and returns the folder that holds it.
func (d *Deployment) Keep(ctx context.Context, batch string) (dir string, err error) {
	// Secrets in the stage go when the stage does, so a later start would miss them.
	if text, err := d.document.encode(); err != nil || strings.Contains(text, d.stage.Dir()) {
		return "", hint.With(errors.New("the service needs a secret or config file of the project, which does not stay on a host"),
			"pass it as a variable, or name a file that lies on the hosts")
	}
	return d.stage.FrozenDir(), d.stage.Keep(ctx, "batch-"+job.Slug(batch), d.target().get("image").text())
}

// Task returns the variables with which TaskLibrary starts t. They hold the project's secrets.
func (d *Deployment) Task(t Task) ([]sh.Var, error) {
	name := d.project.options.Service
	document, service := d.oneOff()
	service.remove("tty", "stdin_open")
	setEnv(service, t.Env)
	for _, volume := range t.Volumes {
		added := mount{literal(volume)}
		service.extract("volumes", func(n node) bool { return mount{n}.target() == added.target() })
		service.add("volumes", added.node)
	}
	pin(service, t.GPUUUIDs)
	service.set("working_dir", literal(t.Workdir))
	if t.Command != nil {
		service.set("command", literals(t.Command...))
	}
	labels := d.labels(t.ID, t.Name, t.Batch)
	labels.GPUs, labels.GPUUUIDs = t.GPUs, strings.Join(t.GPUUUIDs, ",")
	setLabels(service, labels)

	script, err := d.script(sh.Script{Vars: []sh.Var{{Name: "service", Value: name}, d.networks(name)}}, document)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", t.Name, err)
	}
	// The stage will be gone, and the rendered file has no relative path.
	return slices.DeleteFunc(script.Vars, func(v sh.Var) bool {
		return slices.Contains([]string{"compose_dir", "compose_env_file", "source_values", "stage", "project_dir", "deploy_dir", "remote_dir"}, v.Name)
	}), nil
}
