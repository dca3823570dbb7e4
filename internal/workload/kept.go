package workload

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/fleet/fleet/compose"
	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/dotenv"
	"github.com/fleet/fleet/internal/engine"
	"github.com/fleet/fleet/internal/environment"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/launch"
	"github.com/fleet/fleet/internal/lists"
	"github.com/fleet/fleet/internal/workspace"
)

// Kept is the launch.Workload of a process, an image or a task that runs again, with the code that the host has kept.
type Kept struct {
	Earlier job.Spec // as its record has it
	Patch   []byte
	Dotenv  dotenv.JobEnv
	// TaskEnv is the env of a batch's file, for a container. Its values may hold a job.Placeholder.
	TaskEnv []string
	Given   []string // the user's own variables, which messages must not show
	// Service is set for a task of one.
	Service *Service
}

// Expect implements launch.Workload.
func (Kept) Expect(hostconn.Host) {}

// Prepare implements launch.Workload.
func (w Kept) Prepare(ctx context.Context, h *hosts.Host, conn hostconn.Host, person job.Person) (_ launch.Prepared, err error) {
	p := &preparedKept{Kept: w, host: h}
	if w.Earlier.Stage != nil {
		p.stage, err = workspace.Open(ctx, conn, workspace.Key(person, h.Pool.Config.Project))
		if err != nil {
			return nil, err
		}
	}
	err = p.prepare(ctx, conn)
	if err == nil && w.Service != nil {
		err = p.prepareService(ctx, conn, person)
	}
	if err != nil {
		p.Close(ctx)
		return nil, err
	}
	return p, nil
}

type preparedKept struct {
	host *hosts.Host

	upload
	Kept
	environment *job.Environment
	service     *PreparedService
	engine      engine.Engine // for a job of an image
}

func (p *preparedKept) prepare(ctx context.Context, conn hostconn.Host) (err error) {
	root := workDir
	if p.stage != nil {
		// A task's working folder need not be among its code.
		folders := append(p.lastingFolders(), path.Join(p.stage.FrozenDir(), p.Earlier.StartsIn()))
		if err := p.stage.Restore(ctx, workspace.VersionOf(*p.Earlier.Stage, p.Patch), folders); err != nil {
			return err
		}
		if !p.Earlier.InContainer() {
			root = p.stage.FrozenDir()
		}
	}
	p.env, err = conn.Env(ctx, p.Dotenv, root)
	if err != nil {
		return err
	}
	if p.Earlier.InContainer() {
		return p.prepareContainer(ctx, conn)
	}
	p.environment, err = environment.Make(ctx, p.host, p.stage, p.Earlier.Environment, p.env)
	return err
}

func (p *preparedKept) prepareContainer(ctx context.Context, conn hostconn.Host) error {
	taskEnv, err := p.expandTaskEnv(ctx, conn)
	if err != nil {
		return err
	}
	p.env = slices.Concat(p.env, taskEnv, p.Given)
	if p.Earlier.Container == nil {
		return p.stage.MakeWritable(ctx, []workspace.Writable{{Path: p.stage.FrozenDir()}})
	}
	p.engine, err = engine.For(ctx, p.host, conn, ImageOf(p.Earlier), nil)
	if err != nil {
		return err
	}
	image, err := p.engine.Inspect(ctx, conn, ImageOf(p.Earlier))
	user := workspace.OtherUser(cmp.Or(p.Earlier.Container.User, image.User))
	if err != nil || p.stage == nil || user == "" {
		return err
	}
	return p.stage.MakeWritable(ctx, []workspace.Writable{{Path: p.stage.FrozenDir(), User: user}})
}

// prepareService has what the service mounts stay until clean, as a batch does: the job's own stage is that of its copy of the code.
func (p *preparedKept) prepareService(ctx context.Context, conn hostconn.Host, person job.Person) (err error) {
	p.service, err = p.Service.Open(ctx, p.host, conn, person)
	if err != nil {
		return err
	}
	_, err = p.service.Keep(ctx, "rerun")
	return err
}

func (p *preparedKept) Close(ctx context.Context) {
	if p.service != nil {
		p.service.Close(ctx)
	}
	p.upload.Close(ctx)
}

func (p *preparedKept) expandTaskEnv(ctx context.Context, conn hostconn.Host) (entries []string, err error) {
	var names []string
	job.ExpandPlaceholders(strings.Join(p.TaskEnv, " "), func(name string) string {
		names = append(names, name)
		return ""
	})
	variables, err := conn.Variables(ctx, names, workDir)
	if err != nil {
		return nil, err
	}
	maps.Copy(variables, map[string]string{"FLEET_OUT": job.OutInside, "FLEET_CHECKPOINT": job.CheckpointInside})
	for _, entry := range p.TaskEnv {
		name, value, _ := strings.Cut(job.ExpandPlaceholders(entry, func(name string) string { return variables[name] }), "=")
		if name == "FLEET_TASK" || name == "FLEET_BATCH" {
			variables[name] = value
		}
		entries = append(entries, name+"="+value)
	}
	return entries, nil
}

// ImageOf returns the image that a job has run in, by its id where that is known, since a tag may move. It is "" for a process.
func ImageOf(earlier job.Spec) string {
	if c := earlier.Container; c != nil {
		return cmp.Or(c.ImageID, c.Image)
	}
	return earlier.Image()
}

func (p *preparedKept) earlierVolumes() []string {
	switch {
	case p.Earlier.Container != nil:
		return p.Earlier.Container.Volumes
	case p.Earlier.Compose != nil:
		return p.Earlier.Compose.Made.Volumes
	}
	return nil
}

// volumes returns the earlier job's, less its own folders, and with its copy of the code and its project where they are now.
func (p *preparedKept) volumes() []string {
	earlierCopy := ""
	volumes := lists.Filter(p.earlierVolumes(), func(volume string) bool {
		if source, isCopy := strings.CutSuffix(volume, ":"+workDir); isCopy {
			earlierCopy = source
		}
		_, rest, _ := strings.Cut(volume, ":")
		target, _, _ := strings.Cut(rest, ":")
		return !slices.Contains([]string{job.OutInside, job.CheckpointInside, job.AfterInside}, target)
	})
	if p.stage == nil {
		return volumes
	}
	for i, volume := range volumes {
		source, rest, _ := strings.Cut(volume, ":")
		if below, isInCopy := strings.CutPrefix(source+"/", earlierCopy+"/"); isInCopy && earlierCopy != "" {
			source = path.Join(p.stage.FrozenDir(), below)
		} else if name, isLasting := p.lastingName(source); isLasting {
			source = p.stage.OutputDir(name)
		}
		volumes[i] = source + ":" + rest
	}
	return volumes
}

// lastingName returns the project's name for a folder of the earlier job, if that is one of those which its jobs share.
func (p *preparedKept) lastingName(folder string) (string, bool) {
	name, isOutput := strings.CutPrefix(folder, path.Join(p.Earlier.Stage.ProjectDir, "outputs")+"/")
	return name, isOutput && p.Earlier.Task == nil && !job.IsResultsName(name)
}

// lastingFolders returns those that the earlier job had, where they are now.
func (p *preparedKept) lastingFolders() (folders []string) {
	earlier := slices.Clone(p.Earlier.Folders)
	for _, volume := range p.earlierVolumes() {
		source, _, _ := strings.Cut(volume, ":")
		earlier = append(earlier, source)
	}
	for _, folder := range earlier {
		if name, isLasting := p.lastingName(folder); isLasting {
			folders = append(folders, p.stage.OutputDir(name))
		}
	}
	return folders
}

func (p *preparedKept) Complete(spec job.Spec) (_ job.Spec, err error) {
	spec.Env = slices.Concat(rankDefaults(spec), p.env, spec.Env)
	spec.Environment = p.environment
	if p.service != nil {
		spec, err = p.service.Spec(spec, compose.Run{Volumes: p.volumes(), NoPorts: true})
	}
	if p.stage != nil {
		spec.Stage = p.stage.Spec(p.Earlier.Stage.ImageSlot)
	}
	if earlier := p.Earlier.Container; earlier != nil {
		c := *earlier
		c.Image = ImageOf(p.Earlier)
		c.ImageName = cmp.Or(earlier.ImageName, earlier.Image)
		c.Volumes = p.volumes()
		spec.Runtime, spec.Container = p.engine.Runtime, &c
		spec.Env = append([]string{"PYTHONUNBUFFERED=1"}, spec.Env...)
	} else if p.stage != nil && p.service == nil {
		spec.Dir = job.Text(path.Join(p.stage.FrozenDir(), p.Earlier.StartsIn()))
		spec.Folders = append(job.Words{p.stage.FrozenDir()}, p.lastingFolders()...)
	}
	return spec, err
}

func (p *preparedKept) ExplainStart(failure string) error {
	if p.Earlier.Container != nil {
		return p.engine.ExplainStart(p.Redact(failure))
	}
	if p.Earlier.InContainer() {
		return docker.ExplainStart(p.Redact(failure))
	}
	return preparedProcess{}.ExplainStart(failure)
}
