package batch

import (
	"slices"

	"github.com/fleet/fleet/internal/job"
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
		Needs:   job.Needs{GPUs: file.request.Count, PerGPU: file.perGPU},
		Timeout: t.timeout,
		Task: &job.Task{
			Key:        t.id,
			Name:       job.Text(t.name),
			Folder:     job.Text(t.hostFolder()),
			Retries:    file.Retries,
			Workdir:    job.Text(t.workdir),
			Outputs:    job.Text(t.outputs),
			LoginShell: setup != "" || file.submission != nil,
			Setup:      job.Text(setup),
			Exports:    job.Text(t.shellEnv),
		},
	}
	for _, entry := range t.env {
		spec.Task.Env = append(spec.Task.Env, blankPattern.ReplaceAllString(entry, job.HostVariable("${1}")))
	}
	if file.submission != nil {
		spec.Task.Shared = &job.SharedFolder{Dir: job.Text(file.sharedFolder(""))}
	}
	return spec
}
