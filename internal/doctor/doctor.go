// Package doctor checks, layer by layer, that a host has what fleet needs.
package doctor

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strconv"

	"github.com/fleet/fleet/internal/container"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/internal/transfer"
	"github.com/fleet/fleet/remote"
)

//go:embed doctor.sh
var doctorScript string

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
	LayerSlurm   Layer = "slurm" // only on a login node, where it takes the place of those from docker to claims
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
		e := &checker{host: h}
		err := e.run(ctx)
		return e.Report, err
	})
}

type checker struct {
	Report
	host *hosts.Host
	conn hostconn.Host

	dialErr, connectErr error
	docker, driver      hosts.Facts
}

type checkStep struct {
	layer Layer
	check func(context.Context) Check
}

func (e *checker) steps() []checkStep {
	steps := []checkStep{
		{LayerName, e.dialStage(remote.StageName)}, {LayerRoute, e.dialStage(remote.StageRoute)},
		{LayerHostKey, e.dialStage(remote.StageHostKey)}, {LayerLogin, e.checkLogin}, {LayerSFTP, e.checkSFTP},
	}
	if e.host.Config.Scheduler != "" {
		return append(steps, checkStep{LayerDisk, e.checkDisk}, checkStep{LayerSlurm, func(context.Context) Check {
			return checkOf(e.connectErr)
		}})
	}
	return append(steps, []checkStep{
		{LayerDocker, e.checkDocker}, {LayerCompose, e.checkCompose}, {LayerDriver, e.checkDriver},
		{LayerToolkit, e.checkToolkit}, {LayerClaims, e.checkClaims}, {LayerDisk, e.checkDisk},
	}...)
}

func (e *checker) run(ctx context.Context) (first error) {
	var conn *remote.Conn
	conn, e.dialErr = e.host.Dial(ctx)
	if e.dialErr == nil {
		e.conn, e.connectErr = e.host.Connect(ctx)
		if e.connectErr != nil {
			e.conn = hostconn.Host{Conn: conn, RemoteDir: e.host.Pool.Config.RemoteDir}
		}
	}
	cutOff := false
	for _, step := range e.steps() {
		check := Check{State: Skipped}
		if !cutOff && ctx.Err() == nil {
			e.host.Step("check", string(step.layer))
			check = step.check(ctx)
		}
		if ctx.Err() != nil {
			check = Check{State: Skipped}
			first = cmp.Or(first, hosts.ErrInterrupted)
		}
		check.Layer = step.layer
		e.Checks = append(e.Checks, check)
		switch check.State {
		case Failed:
			first = cmp.Or(first, fmt.Errorf("%s: %w", step.layer, check.Err))
			cutOff = step.layer == LayerLogin || remote.IsUnreachable(check.Err)
		case Warning:
			e.host.Warn(fmt.Sprintf("%s: %s; %s", step.layer, check.Err, hint.Of(check.Err)))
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

func (e *checker) dialStage(stage remote.Stage) func(context.Context) Check {
	return func(context.Context) Check {
		if remote.FailedStage(e.dialErr) != stage {
			return checkOf(nil)
		}
		return checkOf(e.dialErr)
	}
}

func (e *checker) checkLogin(ctx context.Context) Check {
	if e.dialErr != nil {
		return checkOf(e.dialErr)
	}
	_, err := e.conn.Run(ctx, sh.Script{Name: "the login's shell", Folder: e.conn.RemoteDir})
	return checkOf(err)
}

func (e *checker) checkSFTP(ctx context.Context) Check {
	patience := 2 * e.host.Pool.Options.SSH.Timeout
	ctx, cancel := context.WithTimeoutCause(ctx, patience, &remote.TimeoutError{Script: "SFTP", After: patience})
	defer cancel()
	_, err := transfer.List(ctx, e.conn.Conn, "/fleet-doctor-lists-nothing")
	if err != nil && hint.Of(err) == "" {
		err = hint.With(err, "install the host's sftp-server, and check that 'sftp %s' works", e.host.Target.Name)
	}
	return checkOf(err)
}

// ask runs a layer's part of doctor.sh. Each has its own time-out, so that one that hangs hides no other.
func (e *checker) ask(ctx context.Context, layer Layer, ifSilent string) (hosts.Facts, error) {
	patience := e.host.Pool.Options.SSH.Timeout
	found, err := hosts.AskFacts(ctx, e.conn.Conn, e.conn.Script(sh.Script{
		Name: "the check", Text: container.InventoryScript + doctorScript, Timeout: 2 * patience,
		Vars: []sh.Var{
			{Name: "layer", Value: string(layer)}, {Name: "docker_dir", Value: e.docker.First("root")},
			{Name: "patience", Value: strconv.FormatFloat(patience.Seconds(), 'f', -1, 64)},
		},
	}))
	return found, explainTimeout(err, ifSilent)
}

func explainTimeout(err error, next string) error {
	if _, silent := errors.AsType[*remote.TimeoutError](err); silent {
		return hint.With(err, "%s; a busy host needs a longer --connect-timeout", next)
	}
	return err
}
