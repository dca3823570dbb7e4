package batch

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/fleet/fleet/compose"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/spool"
)

// taskSpec describes t as a process, for any backend. dotenv has the values of .env on the host.
// The Spec has no ID yet, and may hold secrets.
func (b *batch) taskSpec(t *task, person job.Person, dotenv []string) job.Spec {
	file, setup := b.file, b.file.setup()
	spec := job.Spec{
		Version: job.SpecVersion,
		Name:    jobName(person.Owner, file.Name, t.name),
		Person:  person,
		Project: b.config.Project,
		Service: file.Name,
		Runtime: job.RuntimeProcess,
		Command: job.Words{t.command},
		Env:     slices.Concat(dotenv, []string{"FLEET_BATCH=" + file.Name, "FLEET_TASK=" + t.name}),
		Needs:   job.Needs{GPUs: file.request.Count, PerGPU: file.perGPU, ShareMiB: file.shareMiB},
		Timeout: t.timeout,

		Environment: b.code.environment.StartingIn(t.workdir),
		Data:        b.code.data,

		Priority: file.priority,
		Grace:    file.grace,

		Retries: file.Retries,
		Task: &job.Task{
			Key:        t.id,
			Name:       job.Text(t.name),
			Folder:     job.Text(t.hostFolder()),
			Values:     t.values,
			Workdir:    job.Text(t.workdir),
			Outputs:    job.Text(t.outputs),
			LoginShell: setup != "" || file.submission != nil,
			Setup:      job.Text(setup),
			Env:        t.env,
			EnvDigest:  envDigest(t.env),
			Exports:    job.Text(t.shellEnv),
		},
	}
	if file.submission != nil {
		spec.Task.Shared = &job.SharedFolder{Dir: job.Text(file.sharedFolder("")), Inputs: t.forward, CommonInputs: b.code.commonForward}
	}
	return spec
}

var notInJobNames = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)

// jobName is what ps calls the task. Docker takes it too.
func jobName(owner, batch string, task string) string {
	name := notInJobNames.ReplaceAllString(owner+"_"+batch+"_"+strings.ReplaceAll(task, "=", ""), "_")
	name = strings.TrimLeft(name, "_.-")
	return name[:min(len(name), 110)]
}

// Where a container has its task's folders.
const (
	workInside = job.WorkInside
	outInside  = job.OutInside
)

// Where its host has them.
var (
	workOnHost = job.Placeholder(job.WorkVariable)
	outOnHost  = job.Placeholder(job.OutVariable)
)

// deliver adds an entry to the orders. It needs the batch's lock.
func (s *batchHost) deliver(orders *spool.Orders, t *task, entry spool.Entry) error {
	if !s.has(entry.CodeID) {
		return orders.Deliver(entry, job.Spec{}) // the host cancels it as outdated, and it goes to one that has the code
	}
	spec, err := s.spec(t)
	if err != nil {
		return fmt.Errorf("%s: %w", t.name, err)
	}
	return orders.Deliver(entry, spec)
}

// spec describes t for this host.
func (s *batchHost) spec(t *task) (job.Spec, error) {
	file := s.batch.file
	spec := s.batch.taskSpec(t, s.session.Name.Person(), s.env)
	for _, a := range s.batch.ledger[t.id] {
		if a.record != nil {
			a.record.Inform(spec.Task)
		}
	}
	if !file.inContainers() {
		return spec, nil
	}
	if file.Service == "" {
		return file.inImage(spec, t), nil
	}
	volumes := taskVolumes(t, spec.Data)
	spec = inContainer(spec, t)
	// The host adds these two to other tasks, but it cannot edit a document.
	spec.Env = slices.Concat(s.settings.SharingEnv(), spec.Env)
	volumes = append(volumes, spool.CheckpointDir(s.session.Results(), spec.Task)+":"+job.CheckpointInside)
	spec, err := s.deployment.Spec(spec, compose.Run{Volumes: volumes})
	if err != nil {
		return spec, err
	}
	spec.Compose.Variables = append(spec.Compose.Variables, job.WorkVariable+"="+workOnHost, job.OutVariable+"="+outOnHost)
	return spec, nil
}

func taskVolumes(t *task, data job.Data) []string {
	return withData(append([]string{workOnHost + ":" + workInside, outOnHost + ":" + outInside}, t.volumes...), data)
}

// inImage turns a process into a container of the file's image.
func (f *File) inImage(spec job.Spec, t *task) job.Spec {
	spec = inContainer(spec, t)
	spec.Runtime = job.RuntimeDocker
	spec.Container = f.Container(f.Image)
	spec.Container.Volumes = taskVolumes(t, spec.Data)
	return spec
}

// inContainer turns the command, the variables and the folder of a process into those of a container.
func inContainer(spec job.Spec, t *task) job.Spec {
	switch {
	case spec.Task.Setup != "":
		spec.Command = job.Words{"bash", "-l", "-c", string(spec.Task.Setup) + t.command}
	case t.command != "":
		spec.Command = job.Words{"sh", "-c", t.command}
	default:
		spec.Command = t.flags
	}
	spec.Dir = job.Text(path.Join(workInside, t.workdir))
	spec.Env = append(spec.Env, "FLEET_OUT="+outInside, "FLEET_CHECKPOINT="+job.CheckpointInside)
	inside := strings.NewReplacer(
		job.Placeholder("FLEET_OUT"), outInside, job.Placeholder("FLEET_CHECKPOINT"), job.CheckpointInside,
		job.Placeholder("FLEET_TASK"), t.name, job.Placeholder("FLEET_BATCH"), spec.Service)
	for _, entry := range t.env {
		spec.Env = append(spec.Env, inside.Replace(entry))
	}
	spec.Task.Env = nil
	for _, volume := range t.volumes {
		source, _, _ := strings.Cut(volume, ":")
		if path.IsAbs(job.ExpandPlaceholders(source, func(string) string { return "/" })) {
			spec.Task.Mounts = append(spec.Task.Mounts, source)
		}
	}
	return spec
}
