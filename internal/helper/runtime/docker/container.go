//go:build linux

package docker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/fleet/fleet/internal/helper/runtime"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
)

const (
	retryInterval = time.Second
	discardTries  = 10
	// restartTimeout is how long a start waits for a dockerd that went away under it.
	restartTimeout = time.Minute
)

// A Container is a job's container, whoever makes it. It is all of a Runtime but Start.
type Container struct {
	Dirs hostdir.Dirs
	Spec job.Spec

	// id and pid are known once it was started or adopted. Until then it is found by its label.
	id  string
	pid int
	// logKeeper is nil unless its log is capped.
	logKeeper *logKeeper
	asked     runtime.Asked
	// terminalClosed is nil unless this process keeps the job's terminal.
	terminalClosed chan struct{}
}

// Adopt makes c stand for a container that has been started.
func (c *Container) Adopt(details Details) {
	if details.ID != c.id {
		c.logKeeper.end()
		c.logKeeper = nil
		if details.hasLogCap() {
			c.logKeeper = startLogKeeper(details.ID, c.Dirs.LogStart(details.ID))
		}
	}
	c.id, c.pid = details.ID, details.State.Pid
}

// find returns the container's id, or ErrNoContainer.
func (c *Container) find(ctx context.Context) (string, error) {
	if c.id != "" {
		return c.id, nil
	}
	ids, err := Call(ctx, "ps", "-aq", "--no-trunc", "-f", "label=fleet.job="+c.Spec.ID)
	if err == nil && ids == "" {
		return "", ErrNoContainer
	}
	id, _, _ := strings.Cut(ids, "\n")
	return id, err
}

// Details returns what Docker says of the container.
func (c *Container) Details(ctx context.Context) (Details, error) {
	id, err := c.find(ctx)
	if err != nil {
		return Details{}, err
	}
	return Inspect(ctx, id)
}

// StartWith is Start, for a function that makes and starts a container of the given name.
func (c *Container) StartWith(ctx context.Context, run func(name string) error, check func(Details) error) (job.Start, Details, error) {
	name, err := c.freeName(ctx)
	if err != nil {
		return job.Start{}, Details{}, err
	}
	earlier := "" // the newest container of an earlier attempt
	if c.Spec.MayStartLater() && c.Spec.Task == nil {
		earlier, err = c.find(ctx)
		if err != nil && !errors.Is(err, ErrNoContainer) {
			return job.Start{}, Details{}, err
		}
	}
	var details Details
	err = ExplainToolkit(run(name))
	if err == nil {
		details, err = inspectAfterRestart(ctx, name)
	}
	if err == nil && details.Config.Labels.Job != c.Spec.ID {
		err = fmt.Errorf("%s is another job's container", name)
	}
	if err == nil {
		err = check(details)
	}
	if err == nil {
		err = CheckNodes(ctx, details, c.Spec.Assigned.Access)
	}
	if err != nil {
		return job.Start{}, Details{}, c.discardAfter(ctx, err, earlier)
	}
	c.Adopt(details)
	return job.Start{Handle: details.ID, Name: name}, details, nil
}

func inspectAfterRestart(ctx context.Context, name string) (Details, error) {
	deadline := time.Now().Add(restartTimeout)
	for {
		details, err := Inspect(ctx, name)
		if !errors.Is(err, runtime.ErrUnavailable) || time.Now().After(deadline) {
			return details, err
		}
		time.Sleep(retryInterval)
	}
}

// freeName returns the job's name, from which it moves the person's ended container aside, or else that name with a suffix.
func (c *Container) freeName(ctx context.Context) (string, error) {
	name := c.Spec.Assigned.Name
	holder, err := Inspect(ctx, name)
	if errors.Is(err, ErrNoContainer) {
		return name, nil
	}
	if err != nil {
		return "", err
	}
	if holder.Name != name { // Docker took the name for the start of an id
		return name, nil
	}
	if givesUpName(holder, c.Spec.Person) {
		if _, err := Call(ctx, "rename", holder.ID, name+"."+holder.ID[:job.ShortIDLength]); err == nil {
			return name, nil
		}
	}
	return name + "." + c.Spec.ID, nil
}

// givesUpName reports whether a container has ended and is the person's. One without labels is the fabfile's, and so the login's.
func givesUpName(holder Details, person job.Person) bool {
	labels := holder.Config.Labels
	if labels.Login == "" && labels.Owner == "" {
		return holder.State.Status == "exited" && person.Login == person.Owner
	}
	hasEnded := holder.State.Status == "exited" || holder.State.Status == "dead"
	return hasEnded && job.NewPerson(labels.Login, labels.Owner) == person
}

// discardAfter removes what a failed start has left, since Docker may still start what it created. It returns the start's error.
func (c *Container) discardAfter(ctx context.Context, failure error, earlier string) error {
	for range discardTries {
		id, err := c.find(ctx)
		if errors.Is(err, ErrNoContainer) || err == nil && id == earlier {
			return failure
		}
		if err == nil {
			_, err = Call(ctx, "rm", "-f", id)
		}
		if err != nil {
			time.Sleep(retryInterval)
		}
	}
	return fmt.Errorf("%w; %w", failure, runtime.ErrUnsure)
}

// Wait implements runtime.Runtime. It goes on through a restart of dockerd.
func (c *Container) Wait(ctx context.Context) (job.Exit, error) {
	for ctx.Err() == nil {
		exit, hasEnded, err := c.waitOnce(ctx)
		if hasEnded {
			c.logKeeper.end()
			c.awaitTerminal()
			return exit, nil
		}
		if err != nil && c.processHasGone() {
			return job.Exit{Lost: true, Time: time.Now()}, err
		}
		time.Sleep(retryInterval)
	}
	return job.Exit{}, ctx.Err()
}

// processHasGone does not look in /proc, where hidepid hides the processes of other users.
func (c *Container) processHasGone() bool {
	return c.pid != 0 && errors.Is(syscall.Kill(c.pid, 0), syscall.ESRCH)
}

// HasEnded implements runtime.Runtime. It asks Docker only if the container's process is not to be seen.
func (c *Container) HasEnded(ctx context.Context) bool {
	if c.pid != 0 && !c.processHasGone() {
		return false
	}
	details, err := c.Details(ctx)
	return errors.Is(err, ErrNoContainer) || err == nil && !details.State.Running
}

func (c *Container) waitOnce(ctx context.Context) (exit job.Exit, hasEnded bool, err error) {
	lost := job.Exit{Lost: true, Time: time.Now()}
	id, err := c.find(ctx)
	if err != nil {
		return lost, errors.Is(err, ErrNoContainer), err
	}
	code, waitErr := Output(exec.CommandContext(ctx, "docker", "wait", id))
	details, err := Inspect(ctx, id)
	switch {
	case errors.Is(err, ErrNoContainer) && waitErr == nil: // it has removed itself
		return c.withMarks(id, job.Exit{Code: job.Number(code), Time: time.Now()}), true, nil
	case errors.Is(err, ErrNoContainer):
		return c.withMarks(id, lost), true, nil
	case err != nil || details.State.Running:
		return lost, false, err
	case details.State.Status == "created":
		_, err = Call(ctx, "rm", "-f", id)
		return lost, err == nil, err
	}
	state := details.State
	exit = job.Exit{Code: state.ExitCode, Time: state.FinishedAt, OutOfMemory: state.OOMKilled && state.ExitCode != 0}
	return c.withMarks(id, exit), true, nil
}

// StopMark returns the folder that says why fleet stopped a container, which may end with any code when asked to.
func StopMark(dirs hostdir.Dirs, id string, why runtime.Reason) string {
	if why != runtime.Stopped {
		id += "." + string(why)
	}
	return path.Join(dirs.StopMarks(), id)
}

func (c *Container) withMarks(id string, exit job.Exit) job.Exit {
	isMarked := func(why runtime.Reason) bool {
		_, err := os.Stat(StopMark(c.Dirs, id, why))
		_, isAsked := c.asked.Grace(why)
		return err == nil || isAsked
	}
	return runtime.WithMarks(exit, isMarked)
}

// Stop implements runtime.Runtime.
func (c *Container) Stop(ctx context.Context, why runtime.Reason, grace time.Duration) error {
	id, err := c.find(ctx)
	if err != nil {
		return err
	}
	if why != runtime.Stopped {
		if details, err := Inspect(ctx, id); err == nil && !details.State.Running {
			c.asked.NoteEnd()
		}
	}
	if !c.asked.Add(why, grace) {
		return nil
	}
	_ = os.Mkdir(StopMark(c.Dirs, id, why), 0o777) // a full disk must not keep a job running
	_, err = Output(exec.CommandContext(ctx, "docker", "stop", "-t", sh.Grace(grace).Value, id))
	return err
}

// Logs implements runtime.Runtime.
func (c *Container) Logs(ctx context.Context, to io.Writer) error {
	id, err := c.find(ctx)
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, "docker", "logs", id)
	cmd.Stdout, cmd.Stderr = to, to
	return cmd.Run()
}
