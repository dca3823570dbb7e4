package fleet

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/compose"
	"github.com/fleet/fleet/internal/bare"
	"github.com/fleet/fleet/internal/container"
	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/internal/workspace"
)

// A workload is one of the ways that Run has to run a command.
type workload interface {
	kind() string
	needsDocker() bool
	// prepare does all that comes before the claim. Its close must be called even if it fails.
	prepare(ctx context.Context, h *hosts.Host, conn hostconn.Host, person job.Person) (prepared, error)
}

type prepared struct {
	script  func(placement) (sh.Script, error) // it reports "HANDLE NAME"
	explain func(said string) error
	close   func(context.Context) // may be nil
}

func warningsOfStart(report string) []string {
	if bare.EndsAtLogout(report) {
		return []string{bare.LogoutWarning}
	}
	return nil
}

// withRankEnv lays a rank's variables over the job's own, but for the one that the user may set.
func withRankEnv(own, ofRank []string) []string {
	isProcessCount := func(entry string) bool { return strings.HasPrefix(entry, "PET_NPROC_PER_NODE=") }
	if slices.ContainsFunc(own, isProcessCount) {
		ofRank = slices.DeleteFunc(slices.Clone(ofRank), isProcessCount)
	}
	return slices.Concat(own, ofRank)
}

type bareWorkload struct {
	*run
	project projectFiles
}

func (bareWorkload) kind() string      { return job.KindProcess }
func (bareWorkload) needsDocker() bool { return false }

func (w bareWorkload) prepare(ctx context.Context, h *hosts.Host, conn hostconn.Host, person job.Person) (prepared, error) {
	stage, closeStage, err := w.project.stage(ctx, h, conn, person, true)
	env := w.Env
	if err == nil && stage != nil {
		env, err = w.variables(ctx, conn, w.project, stage.FrozenDir())
	}
	script := func(p placement) (sh.Script, error) {
		j := w.describe(p, person)
		run := bare.Run{
			ID: p.ID, GPUs: p.GPUs, GPUUUIDs: p.GPUUUIDs, Command: w.shellText(), Env: withRankEnv(env, p.Env), Timeout: w.Timeout,
			Record: bare.Record{Name: j.Name, Owner: j.User, Project: j.Project, Service: j.Service, Script: j.Script, Created: time.Now(), Node: p.Node},
		}
		if stage == nil {
			return run.Script(), nil
		}
		run.Dir, run.Record.Folders = path.Join(stage.FrozenDir(), w.project.dir), w.project.folders(stage)
		return stage.Script(run.Script()), nil
	}
	explain := func(said string) error { return hint.With(errors.New(said), "check that the host's disk is not full") }
	return prepared{script, explain, closeStage}, err
}

// workDir is where a job in an image finds the project.
const workDir = "/workspace"

type imageWorkload struct {
	*run
	project projectFiles
}

func (imageWorkload) kind() string      { return job.KindContainer }
func (imageWorkload) needsDocker() bool { return true }

func (w imageWorkload) prepare(ctx context.Context, h *hosts.Host, conn hostconn.Host, person job.Person) (prepared, error) {
	env, err := w.variables(ctx, conn, w.project, workDir)
	if err != nil {
		return prepared{}, err
	}
	// Data loaders need more than Docker's 64 MB of shared memory.
	spec := docker.Spec{Env: env, Volumes: slices.Clone(w.Volumes), Init: true, ShmSize: "8g"}
	ground, err := docker.SurveyGround(ctx, conn, "", spec, "")
	if err != nil {
		return prepared{}, err
	}
	image, err := docker.InspectImage(ctx, conn.Conn, w.Image)
	if err == nil && image.ID == "" {
		if err = docker.Pull(ctx, conn.Conn, w.Image, h.Log("pull")); err == nil {
			image, err = docker.InspectImage(ctx, conn.Conn, w.Image)
		}
	}
	if err != nil {
		return prepared{}, err
	}
	stage, closeStage, err := w.project.stage(ctx, h, conn, person, false)
	if user := workspace.OtherUser(image.Config.User); err == nil && stage != nil && user != "" {
		err = stage.MakeWritable(ctx, []workspace.Writable{{Path: stage.FrozenDir(), User: user}})
	}
	if stage != nil {
		spec.Volumes = append(spec.Volumes, stage.FrozenDir()+":"+workDir)
		spec.DockerArgs = []string{"--workdir=" + path.Join(workDir, w.project.dir)}
		for _, output := range w.project.outputs {
			spec.Volumes = append(spec.Volumes, stage.OutputDir(output)+":"+path.Join(workDir, output))
		}
	}
	script := func(p placement) (sh.Script, error) {
		j := w.describe(p, person)
		spec := spec
		spec.Env = withRankEnv(spec.Env, p.Env)
		if p.Node != nil {
			spec.Network = "host" // ranks reach each other on ports of their own choice
		}
		script := spec.RunScript(docker.Instance{
			Image: w.Image, Command: w.argv(), Home: ground.Home, Env: []string{"PYTHONUNBUFFERED=1"},
			Labels: container.LabelsOf(j, person),
		}, stage != nil)
		if stage != nil {
			script = stage.Script(script)
		}
		return docker.WithTimeout(script, w.Timeout), nil
	}
	return prepared{script, func(said string) error { return docker.ExplainStart(spec.Redact(said)) }, closeStage}, err
}

type serviceWorkload struct {
	*run
	project *compose.Project
}

func (serviceWorkload) kind() string      { return job.KindContainer }
func (serviceWorkload) needsDocker() bool { return true }

func (w serviceWorkload) prepare(ctx context.Context, h *hosts.Host, conn hostconn.Host, person job.Person) (prepared, error) {
	h.Step("upload", "")
	d, err := w.project.Open(ctx, conn.Conn, person.Login)
	if err != nil {
		return prepared{}, err
	}
	progress := compose.Progress{Upload: h.Transfer("upload"), Build: h.Log("build")}
	if err = d.Upload(ctx, progress); err == nil {
		_, err = d.Build(ctx, progress)
	}
	if err == nil {
		err = d.StartDependencies(ctx)
	}
	script := func(p placement) (sh.Script, error) {
		p.Script = w.program()
		script, err := d.Script(p.Container)
		return docker.WithTimeout(script, w.Timeout), err
	}
	return prepared{script, d.ExplainStart, func(ctx context.Context) {
		_ = d.Close(ctx) // the host cleans up by itself too
		h.Warn(d.Warnings...)
	}}, err
}
