// Package doctor checks, layer by layer, that a host has what fleet needs.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/fleet/fleet/internal/bootstrap"
	"github.com/fleet/fleet/internal/engine"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/internal/transfer"
	"github.com/fleet/fleet/remote"
)

// A Layer is something that has to work on a host.
type Layer string

// The layers, in the order in which they are checked.
const (
	LayerName    Layer = "name"
	LayerRoute   Layer = "route"
	LayerHostKey Layer = "host key"
	LayerLogin   Layer = "login"
	LayerSFTP    Layer = "sftp"
	LayerDocker  Layer = "docker"
	LayerCompose Layer = "compose"
	LayerDriver  Layer = "driver"
	LayerToolkit Layer = "toolkit"
	LayerClaims  Layer = "claims"
	LayerDisk    Layer = "disk"
	LayerHelper  Layer = "helper"
	LayerEngine  Layer = "engine"
	LayerCards   Layer = "cards"
)

// A State is how a layer was found.
type State string

// The states of a layer.
const (
	OK      State = "ok"
	Warning State = "warning" // it works, but not fully or not for long
	Failed  State = "failed"
	Absent  State = "absent"  // the host has none, which is no fault
	Skipped State = "skipped" // a layer that it needs has failed or is absent
)

// A Check is what was found of one layer.
type Check struct {
	Layer   Layer
	State   State
	Version string // of Docker, Compose or the driver, if known
	Found   string // the engine or the cards, in words
	Err     error  // what is wrong, unless the state is ok, absent or skipped
}

// A Report is what Run found on a host.
type Report struct {
	Checks    []Check // one a layer, in order
	FreeBytes *int64  // on the fuller of the disks for uploads and for images
}

// Of returns the check of a layer.
func (c Report) Of(layer Layer) Check {
	for _, check := range c.Checks {
		if check.Layer == layer {
			return check
		}
	}
	return Check{Layer: layer, State: Skipped}
}

// Run checks each layer of each host, and leaves nothing behind there.
// A host's error is that of its first layer that fails.
func Run(ctx context.Context, pool *hosts.Pool) []hosts.Result[Report] {
	return hosts.Collect(ctx, pool, func(_ int, h *hosts.Host) (Report, error) {
		c := &checker{host: h}
		err := c.run(ctx)
		return c.Report, err
	})
}

type checker struct {
	Report
	host *hosts.Host
	conn hostconn.Host

	dialErr, connectErr error
	docker              hosts.Facts // what docker info says
	isSnap              bool        // that Docker
	hasCards            bool        // that NVIDIA's driver knows of

	// These are looked for only if Docker cannot be used.
	standIn  engine.Engine
	troubles []string // of those that are installed and do not work
}

type checkStep struct {
	layer Layer
	check func(context.Context) Check
}

func (c *checker) steps() []checkStep {
	steps := []checkStep{
		{LayerName, c.dialStage(remote.StageName)}, {LayerRoute, c.dialStage(remote.StageRoute)},
		{LayerHostKey, c.dialStage(remote.StageHostKey)}, {LayerLogin, c.checkLogin}, {LayerSFTP, c.checkSFTP},
	}
	// On a login node, a layer named after the scheduler takes the place of those from docker to claims.
	if scheduler := c.host.Backend.Capabilities().Scheduler; scheduler != "" {
		checkScheduler := func(context.Context) Check { return checkOf(c.connectErr) }
		return append(steps, []checkStep{
			{LayerDisk, c.checkDisk}, {LayerHelper, c.checkHelper}, {Layer(strings.ToLower(scheduler)), checkScheduler},
		}...)
	}
	return append(steps, []checkStep{
		{LayerDocker, c.checkDockerOrStandIn}, {LayerCompose, c.checkCompose}, {LayerDriver, c.checkDriver},
		{LayerToolkit, c.checkToolkit}, {LayerClaims, c.checkClaims}, {LayerDisk, c.checkDisk}, {LayerHelper, c.checkHelper},
		{LayerEngine, c.checkEngine}, {LayerCards, c.checkCards},
	}...)
}

func (c *checker) run(ctx context.Context) (first error) {
	var conn *remote.Conn
	conn, c.dialErr = c.host.Dial(ctx)
	if c.dialErr == nil {
		c.conn, c.connectErr = c.host.Connect(ctx)
		if c.connectErr != nil {
			c.conn = hostconn.Host{Conn: conn, RemoteDir: c.host.Pool.Config.RemoteDir}
		}
	}
	cutOff := false
	for _, step := range c.steps() {
		check := Check{State: Skipped}
		if !cutOff && ctx.Err() == nil {
			c.host.Step("check", string(step.layer))
			check = step.check(ctx)
		}
		if ctx.Err() != nil {
			check = Check{State: Skipped}
			first = cmp.Or(first, hosts.ErrInterrupted)
		}
		check.Layer = step.layer
		c.Checks = append(c.Checks, check)
		switch check.State {
		case Failed:
			first = cmp.Or(first, fmt.Errorf("%s: %w", step.layer, check.Err))
			cutOff = step.layer == LayerLogin || remote.IsUnreachable(check.Err)
		case Warning:
			c.host.Warn(fmt.Sprintf("%s: %s; %s", step.layer, check.Err, hint.Of(check.Err)))
		}
	}
	return first
}

func checkOf(err error) Check {
	if err != nil {
		return Check{State: Failed, Err: err}
	}
	return Check{State: OK}
}

func (c *checker) dialStage(stage remote.Stage) func(context.Context) Check {
	return func(context.Context) Check {
		if remote.FailedStage(c.dialErr) != stage {
			return checkOf(nil)
		}
		return checkOf(c.dialErr)
	}
}

func (c *checker) checkLogin(ctx context.Context) Check {
	if c.dialErr != nil {
		return checkOf(c.dialErr)
	}
	_, err := c.conn.Run(ctx, sh.Script{Name: "the login's shell", Folder: c.conn.RemoteDir})
	return checkOf(err)
}

func (c *checker) checkSFTP(ctx context.Context) Check {
	timeout := c.timeout()
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, &remote.TimeoutError{Script: "SFTP", After: timeout})
	defer cancel()
	_, err := transfer.List(ctx, c.conn.Conn, "/fleet-doctor-lists-nothing")
	if err != nil && hint.Of(err) == "" {
		err = hint.With(err, "install the host's sftp-server, and check that 'sftp %s' works", c.host.Target.Name)
	}
	return checkOf(err)
}

func (c *checker) checkHelper(ctx context.Context) Check {
	timeout := c.timeout()
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, &remote.TimeoutError{Script: "the check", After: timeout})
	defer cancel()
	return checkOf(explainTimeout(bootstrap.Check(ctx, c.conn), "see whether 'findmnt' hangs on the host, as on a lost NFS server"))
}

func explainTimeout(err error, next string) error {
	if _, silent := errors.AsType[*remote.TimeoutError](err); silent {
		return hint.With(err, "%s; a busy host needs a longer --connect-timeout", next)
	}
	return err
}
