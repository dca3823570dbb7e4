//go:build linux

// Package apptainer runs a job in an image with Apptainer, which needs no daemon and no privilege.
package apptainer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/apptainer"
	"github.com/fleet/fleet/internal/helper/runtime"
	"github.com/fleet/fleet/internal/helper/runtime/process"
	"github.com/fleet/fleet/internal/helper/sif"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

const (
	// helperInside is where a command of Exec has this program.
	helperInside = "/.fleet-helper"
	// trialTimeout allows for a host without FUSE, on which Apptainer unpacks the image for each call.
	trialTimeout = 10 * time.Minute
)

type engine struct {
	dirs hostdir.Dirs
	spec job.Spec
}

// New implements runtime.New.
func New(dirs hostdir.Dirs, spec job.Spec) runtime.Runtime {
	return process.In(engine{dirs, spec}, dirs, spec)
}

// A container is a job's, with all that only its host knows.
type container struct {
	spec                   job.Spec
	program, file, scratch string
}

// find returns the job's container. scratchFunction is the one of the library that sets its scratch folder.
func (e engine) find(ctx context.Context, scratchFunction string) (c container, err error) {
	c.spec = e.spec
	c.spec.Container = new(*e.spec.Container)
	c.file, err = sif.Find(e.dirs.Host, cmp.Or(e.spec.Container.ImageID, e.spec.Container.Image))
	if err != nil {
		return c, err
	}
	c.spec.Container.Defaults, err = sif.Defaults(c.file)
	if err != nil {
		return c, err
	}
	c.program, err = callLibrary(ctx, `find_apptainer && echo "$apptainer"`)
	if err != nil {
		return c, fmt.Errorf("the host's Apptainer %w", runtime.ErrUnavailable)
	}
	c.scratch, err = callLibrary(ctx, scratchFunction+` "$1" && echo "$scratch_dir"`, e.spec.ID)
	return c, err
}

func callLibrary(ctx context.Context, text string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "/bin/sh", slices.Concat([]string{"-c", apptainer.Library + text, "fleet"}, args)...)
	output, err := cmd.Output()
	if exit, isExit := errors.AsType[*exec.ExitError](err); isExit && len(exit.Stderr) > 0 {
		err = errors.New(strings.TrimSpace(string(exit.Stderr)))
	}
	return strings.TrimSuffix(string(output), "\n"), err
}

// complete makes a call one of this host. terminal may be nil.
func (c container) complete(call apptainer.Call, terminal *job.Terminal) process.Call {
	args := slices.Concat([]string{c.program, "--quiet", call.Verb}, cardFlags(c.spec.Assigned.Access), call.Args)
	variables := map[string]string{"HOME": os.Getenv("HOME"), apptainer.ScratchVariable: c.scratch}
	for i, arg := range args {
		args[i] = job.ExpandPlaceholders(arg, func(name string) string { return variables[name] })
	}
	// The container has every device of the host, so it is held to its cards as a process is.
	own := append(c.spec.Assigned.Access.ProcessEnv(), job.Mark(c.spec.ID))
	env := slices.Concat([]string{"PYTHONUNBUFFERED=1"}, terminal.Env(), c.spec.Env, c.spec.Assigned.Env(), own)
	return process.Call{Args: args, Env: apptainer.Env(c.spec.Container.Defaults, env...)}
}

func cardFlags(access job.Access) (flags []string) {
	if len(access.ToolkitIDs) > 0 {
		flags = append(flags, apptainer.NvidiaFlag)
	}
	if slices.Contains(access.Devices, "/dev/kfd") {
		flags = append(flags, apptainer.AMDFlag)
	}
	return flags
}

// Create implements process.Engine.
func (e engine) Create(ctx context.Context) (process.Created, error) {
	asked := *e.spec.Container
	if asked.User == fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid()) {
		asked.User = ""
	}
	if err := apptainer.Check(asked, e.spec.Env); err != nil { // a task may have come from a host with Docker
		return process.Created{}, err
	}
	c, err := e.find(ctx, "open_scratch")
	if err == nil {
		err = c.try(ctx, c.spec)
	}
	if err == nil {
		return process.Created{Run: c.complete(apptainer.Run(c.spec, c.file), c.spec.Terminal)}, nil
	}
	if c.scratch != "" && c.try(ctx, job.Spec{Container: new(job.Container), Dir: "/"}) != nil { // nothing of the job is to blame
		err = fmt.Errorf("the host's Apptainer %w as it should: %w", runtime.ErrUnavailable, err)
	}
	return process.Created{}, err
}

// try sets a container up and runs nothing in it, since an exit code does not tell Apptainer's failures from the job's.
func (c container) try(ctx context.Context, spec job.Spec) error {
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	call := c.complete(apptainer.Exec(spec, c.file, "true"), nil)
	cmd := exec.CommandContext(ctx, call.Args[0], call.Args[1:]...)
	cmd.Dir, cmd.WaitDelay = "/", time.Second
	output, err := cmd.CombinedOutput()
	if err == nil || strings.Contains(string(output), `"true": executable file not found`) {
		return nil
	}
	return errors.New(cmp.Or(strings.TrimSpace(string(output)), err.Error()))
}

// Exec implements process.Engine. It is a second container, with the same files, network and processes.
func (e engine) Exec(ctx context.Context, command runtime.Command) (_ process.Call, hangUp func(), err error) {
	c, err := e.find(ctx, "find_scratch")
	if err != nil {
		return process.Call{}, nil, err
	}
	if helper, err := os.Executable(); err == nil && exists(helper) {
		c.spec.Container.Volumes = append(slices.Clone(c.spec.Container.Volumes), helper+":"+helperInside+":ro")
	}
	c.spec.Env = append(slices.Clone(c.spec.Env), "FLEET_TEXT="+command.Text)
	const evaluate = `_text=$FLEET_TEXT; unset FLEET_TEXT; eval "$_text"`
	return c.complete(apptainer.Exec(c.spec, c.file, runtime.InShell(evaluate)...), command.Terminal), nil, nil
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}

// Helper implements process.Engine.
func (engine) Helper(context.Context) (string, error) { return helperInside, nil }

// Finish implements process.Engine. The container's processes are the job's, so they have ended.
func (e engine) Finish(ctx context.Context) {
	// What cannot be saved stays where it is.
	_, _ = callLibrary(context.WithoutCancel(ctx), `close_scratch "$@"`, e.spec.ID, apptainer.Results(e.spec))
}
