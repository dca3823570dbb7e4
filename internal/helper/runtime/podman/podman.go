//go:build linux

// Package podman runs a job in a container of the login's own Podman. No other login can see such a container,
// so the job has a record and a claim as a process does, and Podman's client is its process.
package podman

import (
	"context"
	"errors"
	"os/exec"
	"time"

	"github.com/fleet/fleet/internal/helper/record"
	"github.com/fleet/fleet/internal/helper/runtime"
	"github.com/fleet/fleet/internal/helper/runtime/docker"
	"github.com/fleet/fleet/internal/helper/runtime/process"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

const (
	program = "podman"
	// callTimeout ends a call that should be quick.
	callTimeout = 5 * time.Minute
)

type engine struct {
	dirs   hostdir.Dirs
	spec   job.Spec
	folder record.Folder
	// current is zero in a process that has not created the container. Else it is known even if the disk takes no record.
	current record.Container
}

// New implements runtime.New.
func New(dirs hostdir.Dirs, spec job.Spec) runtime.Runtime {
	return process.In(&engine{dirs: dirs, spec: spec, folder: record.Of(dirs, spec.ID)}, dirs, spec)
}

func call(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return output(exec.CommandContext(ctx, program, args...))
}

func output(cmd *exec.Cmd) (string, error) {
	cmd.Dir = "/" // Podman enters its working folder again as the container's root, whom an NFS home may refuse
	return docker.Output(cmd)
}

// container returns the job's newest.
func (e *engine) container() (record.Container, error) {
	if e.current.ID != "" {
		return e.current, nil
	}
	recorded := e.folder.Containers()
	if len(recorded) == 0 {
		return record.Container{}, errors.New("the job has no container")
	}
	return recorded[len(recorded)-1], nil
}

func (e *engine) Exec(ctx context.Context, command runtime.Command) (_ process.Call, hangUp func(), err error) {
	c, err := e.container()
	args, hangUpArgs := docker.ExecArgs(c.ID, command)
	hangUp = func() {
		_, _ = call(context.WithoutCancel(ctx), hangUpArgs...) // the container may have ended
	}
	return process.Call{Args: append([]string{program}, args...)}, hangUp, err
}

func (e *engine) Helper(ctx context.Context) (string, error) {
	c, err := e.container()
	if err != nil {
		return "", err
	}
	answer, err := call(ctx, "container", "inspect", c.ID)
	if err != nil {
		return "", err
	}
	details, err := docker.ParseDetails(c.ID, answer)
	if err != nil {
		return "", err
	}
	return docker.BringHelper(ctx, program, details)
}
