package slurm

import (
	"slices"

	"github.com/fleet/fleet/internal/apptainer"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
)

// commandOnNode returns the shell text that a node runs for the job.
func commandOnNode(spec job.Spec) string {
	if spec.Container == nil {
		return spec.ShellText()
	}
	file := apptainer.File(job.Placeholder("host_dir"), spec.Container.ImageID)
	call := apptainer.Run(spec, file)
	text := `find_scratch "$FLEET_JOB_ID"; run_in_image ` + envWords(slices.Concat([]string{apptainer.Results(spec), call.Verb}, call.Args))
	if task := spec.ShellTask(); task != nil && len(task.Mounts) > 0 {
		text = "mkdir -p " + envWords(task.Mounts) + " 2>/dev/null; " + text // one may be a file
	}
	return text
}

// envOnNode returns the variables that the node's script exports for the job.
func envOnNode(spec job.Spec) []string {
	if spec.Container == nil {
		return spec.Env
	}
	env := apptainer.Env(spec.Container.Defaults, append([]string{"PYTHONUNBUFFERED=1"}, spec.Env...)...)
	if afterOf(spec) != nil { // the script makes that folder, if it is gone
		env = append(env, "FLEET_AFTER="+string(resultsOnNode(spec).After))
	}
	return env
}

// withResults returns a single job with its own folders among its variables and mounts.
func withResults(spec job.Spec) job.Spec {
	results := resultsOnNode(spec)
	if spec.Container == nil {
		spec.Env = slices.Concat(spec.Env, results.Env())
		return spec
	}
	env, volumes := results.InContainer()
	spec.Env = slices.Concat(spec.Env, env)
	return withVolumes(spec, volumes...)
}

// withCheckpoint does the same for a task, whose folder for results is known only on its node.
func withCheckpoint(spec job.Spec, folder string) job.Spec {
	if spec.Container == nil {
		spec.Env = slices.Concat(spec.Env, []string{"FLEET_CHECKPOINT=" + folder})
		return spec
	}
	return withVolumes(spec, folder+":"+job.CheckpointInside)
}

func withVolumes(spec job.Spec, volumes ...string) job.Spec {
	spec.Container = new(*spec.Container)
	spec.Container.Volumes = slices.Concat(spec.Container.Volumes, volumes)
	return spec
}

// imageSetup returns the shell text that comes before the command of a job in an image. The job's own set-up runs inside.
func (s submission) imageSetup() string { return sh.ModuleSteps("load", s.header.Modules) }
