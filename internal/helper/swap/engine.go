//go:build linux

package swap

import (
	"context"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/helper/runtime/docker"
	"github.com/fleet/fleet/internal/helper/supervisor"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
)

// An engine is what a swap needs of Docker. A container is named by its id or its name.
type engine interface {
	inspect(ctx context.Context, container string) (docker.Details, error)
	// checkSources fails if a bind source that only Docker can see is missing.
	checkSources(ctx context.Context) error
	// create makes the job's new container.
	create(ctx context.Context, name string) (docker.Details, error)
	// createCopy makes a container with the image and settings of one that may have gone.
	createCopy(ctx context.Context, original docker.Details, name string) error
	rename(ctx context.Context, container, name string) error
	start(ctx context.Context, container string) error
	// checkNodes fails if the container has other cards than those of access, or would get such if it does not run.
	checkNodes(ctx context.Context, container string, access job.Access) error
	stop(ctx context.Context, container string, grace time.Duration) error
	// kill returns when the container has ended.
	kill(ctx context.Context, container string) error
	remove(ctx context.Context, container string) error
	dropRestartPolicy(ctx context.Context, container string) error
	// exec runs sh in the container, and fails unless that passes.
	exec(ctx context.Context, container, text string) (output string, err error)
	lastLines(ctx context.Context, container string) string
}

const (
	killTimeout = 30 * time.Second
	logLines    = 8
)

// dockerCLI is the engine that calls the docker command.
type dockerCLI struct{ spec job.Spec }

func call(ctx context.Context, args ...string) error {
	_, err := docker.Call(ctx, args...)
	return err
}

func (*dockerCLI) inspect(ctx context.Context, container string) (docker.Details, error) {
	return docker.Inspect(ctx, container)
}

// Unlike --volume, --mount fails on a source that does not exist.
func (d *dockerCLI) checkSources(ctx context.Context) error {
	for _, source := range d.spec.Replace.HiddenSources {
		mount := `type=bind,target=/probe,"source=` + strings.ReplaceAll(source, `"`, `""`) + `"`
		id, err := docker.Call(ctx, "create", "--mount", mount, d.spec.Replace.ImageID, "true")
		if err != nil {
			return err
		}
		if err := d.remove(ctx, id); err != nil {
			return err
		}
	}
	return nil
}

func (d *dockerCLI) create(ctx context.Context, name string) (docker.Details, error) {
	details, err := docker.Create(ctx, d.spec, name)
	return details, docker.ExplainToolkit(err)
}

func (*dockerCLI) rename(ctx context.Context, container, name string) error {
	return call(ctx, "rename", container, name)
}

func (*dockerCLI) start(ctx context.Context, container string) error {
	return docker.ExplainToolkit(call(ctx, "start", container))
}

func (*dockerCLI) checkNodes(ctx context.Context, container string, access job.Access) error {
	details, err := docker.Inspect(ctx, container)
	switch {
	case err != nil || details.SeesEveryCard():
		return nil // the swap learns by itself that the container or Docker has gone
	case details.State.Running:
		return docker.CheckNodes(ctx, details, access)
	}
	return docker.CheckCDI(ctx, details.Image, access)
}

func (*dockerCLI) stop(ctx context.Context, container string, grace time.Duration) error {
	_, err := docker.Output(exec.CommandContext(ctx, "docker", "stop", "-t", sh.Grace(grace).Value, container))
	return err
}

func (*dockerCLI) kill(ctx context.Context, container string) error {
	_ = call(ctx, "kill", container) // fails for one that has ended
	ctx, cancel := context.WithTimeout(ctx, killTimeout)
	defer cancel()
	return call(ctx, "wait", container)
}

func (*dockerCLI) remove(ctx context.Context, container string) error {
	return call(ctx, "rm", "-f", "-v", container)
}

func (*dockerCLI) dropRestartPolicy(ctx context.Context, container string) error {
	return call(ctx, "update", "--restart=no", container)
}

func (*dockerCLI) exec(ctx context.Context, container, text string) (string, error) {
	return combinedOutput(ctx, "exec", container, "sh", "-c", text)
}

func (*dockerCLI) lastLines(ctx context.Context, container string) string {
	output, _ := combinedOutput(ctx, "logs", "--tail", strconv.Itoa(logLines), container) // Docker's reason will do
	return output
}

func combinedOutput(ctx context.Context, args ...string) (string, error) {
	var output supervisor.Tail
	cmd := exec.CommandContext(ctx, "docker", args...)
	cmd.Stdout, cmd.Stderr = &output, &output
	cmd.WaitDelay = time.Second
	err := cmd.Run()
	return string(output), err
}
