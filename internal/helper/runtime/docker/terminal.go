//go:build linux

package docker

import (
	"cmp"
	"context"
	"errors"
	"os/exec"
	"time"

	"github.com/fleet/fleet/internal/helper/terminal"
)

const (
	startPollInterval = 50 * time.Millisecond
	// drainTimeout is how long Docker may take to pass on the last output of a container that has ended.
	drainTimeout = 5 * time.Second
)

// StartCreated starts a container that has been made, on a terminal if the job has one.
func (c *Container) StartCreated(ctx context.Context, name string) error {
	if c.Spec.Terminal == nil {
		_, err := Call(ctx, "start", name)
		return err
	}
	opened, err := terminal.Open(c.Dirs, c.Spec)
	if err != nil {
		return err
	}
	// Attached from the start, since Docker would not repeat a prompt that was printed before.
	cmd := exec.Command("docker", "start", "--attach", "--interactive", noDetachKeys, name)
	if err := opened.Start(cmd); err != nil {
		opened.Close()
		return err
	}
	closed := make(chan struct{})
	c.terminalClosed = closed
	go func() {
		defer close(closed)
		opened.Show(func([]byte) {}) // Docker keeps the log
		_ = cmd.Wait()
		opened.Close()
	}()
	return c.awaitStart(ctx, name)
}

func (c *Container) awaitStart(ctx context.Context, name string) error {
	for deadline := time.Now().Add(callTimeout); ; {
		hasGivenUp := time.Now().After(deadline)
		select {
		case <-c.terminalClosed:
			hasGivenUp = true
		case <-time.After(startPollInterval):
		}
		details, err := Inspect(ctx, name)
		switch {
		case err != nil || details.State.Status != "created":
			return err
		case hasGivenUp:
			return errors.New(cmp.Or(details.State.Error, "Docker did not start the container"))
		}
	}
}

// awaitTerminal lets the clients see the last output of a container that has ended.
func (c *Container) awaitTerminal() {
	if c.terminalClosed == nil {
		return
	}
	select {
	case <-c.terminalClosed:
	case <-time.After(drainTimeout):
	}
}
