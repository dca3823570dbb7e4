package run

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fleet/fleet/compose"
	"github.com/fleet/fleet/internal/batch"
	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/launch"
	"github.com/fleet/fleet/internal/lists"
	"github.com/fleet/fleet/internal/placement"
	"github.com/fleet/fleet/internal/records"
	"github.com/fleet/fleet/internal/workload"
	"github.com/fleet/fleet/internal/workspace"
)

// A repetition is a job that runs an earlier one again.
type repetition struct {
	spec     job.Spec
	workload launch.Workload
}

// Repeating returns o for a job that is like the earlier one. Of o, the name, the variables, the terminal and the way to wait still count.
// fromDotenv names the variables that get today's values of .env, since no record has any.
func (o Options) Repeating(c *config.Config, earlier records.Entry) (_ Options, fromDotenv []string, err error) {
	if err := checkRepeatable(c, earlier); err != nil {
		return o, nil, err
	}
	old := *earlier.Spec()
	r := &repetition{spec: specToRepeat(old, c.Project)}
	r.spec.Name = o.Name
	r.spec.Env = o.Env
	r.spec.GivenNames = job.VariableNames(o.Env)
	r.spec.Terminal = o.Terminal
	if o.Terminal != nil { // a job with a terminal is not retried
		r.spec.Retries = 0
	}
	if old.Compose != nil && old.ShellTask() == nil {
		if err := checkGiven(earlier, earlier.Record.Variables, o.Env, nil); err != nil {
			return o, nil, err
		}
		r.workload, err = keptService(c, earlier, o.Env)
	} else {
		fromDotenv, err = r.keepCode(c, earlier, o.Env)
	}

	// These are what the request is checked by, and what its policy is made of.
	o.Command = old.Command
	o.Image = workload.ImageOf(old)
	o.Timeout = old.Timeout
	o.GPUs, o.NoGPU = placement.RequestOf(old.Needs), old.Needs.GPUs == 0
	if s := old.Scheduling; s != nil {
		o.Nodes, o.MasterAddr = s.Nodes, s.MasterAddr
	}
	if old.Queued != nil && old.Queued.After != nil {
		o.After, o.Wait = old.Queued.After.ID, false
	}
	o.repeats = r
	return o, fromDotenv, err
}

func checkRepeatable(c *config.Config, earlier records.Entry) error {
	old, name := earlier.Spec(), earlier.Job.Name
	refuse := func(why, next string) error {
		return hint.Usage(fmt.Errorf("%s cannot be rerun: %s", name, why), "%s", next)
	}
	switch {
	case old == nil || old.Replace != nil:
		return refuse("it is a rollout or a job of an earlier fleet, and has no record", "start it as it was started then")
	case old.IsHold:
		return refuse("it is a hold", "use 'fleet hold'")
	case old.Terminal != nil && old.Terminal.IsShell:
		return refuse("it is a shell, whose files followed your edits", "use 'fleet shell'")
	case old.Task != nil && old.Task.Shared != nil:
		return refuse("it worked in a folder that all tasks of its submission share", "use --retry-failed or --fresh of 'fleet batch'")
	case old.Stage == nil && (old.Task != nil || old.Compose != nil):
		return refuse("an earlier fleet has uploaded its code", "use --retry-failed or --fresh of 'fleet batch'")
	case old.Stage != nil && old.Project != c.Project:
		return refuse("it is of the project "+old.Project+", whose .env it needs", "run this in that project's folder")
	}
	return nil
}

// specToRepeat keeps all of a Spec but what a launch, a host or a batch has added to it.
func specToRepeat(old job.Spec, project string) job.Spec {
	spec := old
	spec.Project = project
	spec.Rerun = &job.Rerun{Of: old.ID}
	if task := old.ShellTask(); task != nil {
		spec.Rerun.Task = new(*task)
		spec.Rerun.Batch = old.BatchName()
	}
	if old.Task != nil { // it must not pass for a part of the batch
		spec.Service, spec.Script = "rerun", job.PlainName(old.Service)
	}
	// What a batch has added.
	spec.Task, spec.Batch = nil, ""
	spec.IsMeasured = false
	spec.Needs.PerGPU = 0

	// What the launch and the host have added.
	spec.Launch = ""
	spec.Assigned = job.Assignment{}
	spec.Queued = nil
	spec.Watch = 0
	if old.Node != nil {
		spec.Node = nil
		spec.Needs.Port = nil // the master's, which is chosen anew and which the other ranks do not need
	}

	// What the workload has added.
	spec.Stage, spec.Folders = nil, nil
	spec.Container, spec.Compose = nil, nil
	if old.TakesAnyEngine() { // its next host may have another
		spec.Runtime = job.RuntimeDocker
	}
	return spec
}

// keepCode gives a process, an image or a task its workload and its variables.
func (r *repetition) keepCode(c *config.Config, earlier records.Entry, given []string) (fromDotenv []string, err error) {
	old := *earlier.Spec()
	kept := workload.Kept{Earlier: old, Patch: earlier.Patch, Given: given}
	if old.Compose != nil { // it reads .env by itself
		kept.Service, err = keptService(c, earlier, given)
	} else if old.Stage != nil {
		kept.Dotenv, err = c.JobEnv()
	}
	if err != nil {
		return nil, err
	}
	var (
		taskEnv []string
		fileErr error
	)
	if task := r.spec.Rerun.Task; task != nil {
		taskEnv, fileErr = batch.EnvOf(c.Root, old.BatchName(), task)
		taskEnv = lists.Filter(taskEnv, func(entry string) bool { return !isAmong(job.VariableNames([]string{entry})[0], given) })
		own := []string{"FLEET_BATCH=" + old.BatchName(), "FLEET_TASK=" + string(task.Name)}
		r.spec.Env = slices.Concat(own, given)
		if !old.InContainer() {
			task.Env = taskEnv
		} else {
			kept.TaskEnv = slices.Concat(own, taskEnv)
		}
	}
	r.workload = kept

	// They include those that .env has gained since.
	fromDotenv = lists.Filter(kept.Dotenv.Names(), func(name string) bool { return !isAmong(name, given) && !isAmong(name, taskEnv) })
	needed := lists.Filter(earlier.Record.Variables, func(name string) bool {
		// Without the batch's file there is no telling whether it went over a name of .env.
		isKnown := isAmong(name, taskEnv) || fileErr == nil && slices.Contains(fromDotenv, name)
		return !isKnown || slices.Contains(old.GivenNames, name)
	})
	return fromDotenv, checkGiven(earlier, needed, given, fileErr)
}

func isAmong(name string, entries []string) bool {
	return slices.ContainsFunc(entries, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
}

// checkGiven refuses a job that would lack a variable which the earlier one had. cause may be nil.
func checkGiven(earlier records.Entry, needed, given []string, cause error) error {
	missing := lists.Filter(needed, func(name string) bool { return !isAmong(name, given) })
	if len(missing) == 0 {
		return nil
	}
	err := fmt.Errorf("%s had %s, and a record keeps no variable's value", earlier.Job.Name, strings.Join(missing, ", "))
	if cause != nil {
		err = fmt.Errorf("%w; %w", err, cause)
	}
	return hint.Usage(err, "add -e %s=VALUE; -e NAME alone takes your shell's", strings.Join(missing, "=VALUE -e "))
}

// keptService returns the service with the images and the mounted files that it had. Its compose files may
// hold secrets and do not stay on a host, so it takes today's, if they are the same.
func keptService(c *config.Config, earlier records.Entry, given []string) (*workload.Service, error) {
	old := earlier.Spec()
	made := old.Compose.Made
	o := c.ComposeOptions()
	o.Service = made.Service
	o.Script = made.Script
	o.Args = made.Args
	o.Env = given
	o.NoDeps = made.NoDeps
	o.Data = old.Data
	for _, name := range made.Files {
		o.Files = append(o.Files, filepath.FromSlash(name))
	}
	o.Kept = &compose.Kept{Version: workspace.VersionOf(*old.Stage, earlier.Patch), Lasting: made.Lasting}
	o.Kept.Code = made.Code
	project, err := compose.Load(o)
	if err != nil {
		return nil, err
	}
	if project.Digest() != made.Digest {
		err := errors.New(strings.Join(made.Files, " or ") + " has changed since, and a host keeps no compose file")
		return nil, hint.Usage(err, "put it back as it was; 'fleet show %s' names the commit", earlier.Job.ShortID())
	}
	service := &workload.Service{Project: project, Images: compose.Images{}}
	maps.Copy(service.Images, made.Images)
	if old.IsLasting {
		service.Notebook = &workload.Notebook{Service: old.Service}
	}
	return service, nil
}
