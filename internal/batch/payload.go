package batch

import (
	"cmp"
	_ "embed"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/compose"
	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/bare"
	"github.com/fleet/fleet/internal/container"
	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/oldlaunch"
	"github.com/fleet/fleet/internal/sh"
)

//go:embed service.sh
var serviceLibrary string

// Where a container has its task's folders.
const (
	workInside = "/workspace"
	outInside  = "/fleet/out"
)

// tools returns what a spool's program needs to judge cards and start containers.
func tools(options gpuprobe.Options) sh.Script {
	script := oldlaunch.Unattended(options)
	script.Text += docker.Spec{}.Script(docker.Instance{}, "").Text + docker.OutlastScript + compose.TaskLibrary() + serviceLibrary
	return script
}

var notInJobNames = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)

// jobName is what ps calls the task. Docker takes it too.
func jobName(owner, batch string, task string) string {
	name := notInJobNames.ReplaceAllString(owner+"_"+batch+"_"+strings.ReplaceAll(task, "=", ""), "_")
	name = strings.TrimLeft(name, "_.-")
	return name[:min(len(name), 110)]
}

// payload returns the sh from which a keeper learns its task. It may hold secrets.
func (s *batchHost) payload(t *task, codeID string) (string, error) {
	file := s.batch.file
	name := jobName(s.session.Name.Owner, file.Name, t.name)
	vars := []sh.Var{{Name: "task_folder", Value: t.folder}, {Name: "task_workdir", Value: t.workdir}, {Name: "task_outputs", Value: t.outputs}, sh.Seconds("task_timeout", t.timeout)}
	if shared := file.sharedFolder(blank("frozen")); shared != "" {
		vars = append(vars, sh.Var{Name: "task_work", Value: shared}, sh.Flag("task_shares", true))
	}
	var kind, arguments string
	switch {
	case !s.has(codeID): // the keeper then fails it, and says why
	case file.Service != "":
		kind = "service"
		more, err := s.serviceVars(t, name)
		if err != nil {
			return "", err
		}
		vars = slices.Concat(vars, containerVars(t, name), more)
	case file.inContainers():
		script := s.containerScript(t, name)
		kind, vars = job.KindContainer, slices.Concat(vars, containerVars(t, name), script.Vars)
		arguments = `task_arguments() { "$@" ` + sh.Quote(script.Args...) + "; }\n"
	default:
		kind, vars = job.KindProcess, append(vars, s.bareVars(t, name)...)
	}
	var text strings.Builder
	for _, v := range vars {
		text.WriteString(v.Name + "=" + sh.Quote(v.Value) + "\n")
	}
	// The kind comes last, so that a file that was cut short has none.
	return "# " + name + "\n" + openBlanks(text.String()+arguments) + "task_kind=" + kind + "\n", nil
}

func (s *batchHost) bareVars(t *task, name string) []sh.Var {
	owner := s.session.Name
	record := bare.Record{
		Name: name, Owner: owner.Owner, Project: owner.Project, Service: owner.Batch, Created: time.Now(),
		Folders: []string{path.Join(s.session.Results, t.folder+"."+blank("job_id"))},
	}
	text := t.exports() + t.command
	if setup := s.batch.file.setup(); setup != "" || s.batch.file.submission != nil {
		text = fmt.Sprintf("FLEET_TEXT=%s FLEET_HERE=$PWD FLEET_CARDS=$CUDA_VISIBLE_DEVICES exec bash -l -c 'eval \"$FLEET_TEXT\"'",
			sh.Quote("unset FLEET_TEXT\ncd \"$FLEET_HERE\" || exit\n"+setup+"export CUDA_VISIBLE_DEVICES=\"$FLEET_CARDS\"\n"+text))
	}
	return []sh.Var{
		{Name: "record", Value: record.String()},
		{Name: "bare_command", Value: "export " + sh.Quote(s.taskEnv(t)...) + "\n" + text},
	}
}

// exports is sh for the task's own shell, which fills the blanks after modules have changed PATH.
func (r *taskDef) exports() string {
	text := r.shellEnv
	for _, entry := range r.env {
		text += "export " + openBlanks(sh.Quote(entry)) + "\n"
	}
	return text
}

func (s *batchHost) taskEnv(t *task) []string {
	return append(slices.Clone(s.env), "FLEET_BATCH="+s.batch.file.Name, "FLEET_TASK="+t.name)
}

func containerVars(t *task, name string) []sh.Var {
	var sources []string
	for _, volume := range t.volumes {
		if source, _, _ := strings.Cut(volume, ":"); path.IsAbs(source) || strings.HasPrefix(source, blankMark) {
			sources = append(sources, source)
		}
	}
	return []sh.Var{
		{Name: "container", Value: name + "." + blank("job_id")},
		// The keeper opens these blanks itself, since a path may hold a quote.
		{Name: "task_mounts", Value: openBlanks(sh.Quote(sources...))},
	}
}

// inContainer returns the command, variables and mounts that both kinds of container get.
func (s *batchHost) inContainer(t *task) (command, env, volumes []string) {
	switch setup := s.batch.file.setup(); {
	case setup != "":
		command = []string{"bash", "-l", "-c", setup + t.command}
	case t.command != "":
		command = []string{"sh", "-c", t.command}
	default:
		command = t.flags
	}
	env = append(s.taskEnv(t), "FLEET_OUT="+outInside)
	inside := strings.NewReplacer(blank("FLEET_OUT"), outInside, blank("FLEET_TASK"), t.name, blank("FLEET_BATCH"), s.batch.file.Name)
	for _, entry := range t.env {
		env = append(env, inside.Replace(entry))
	}
	return command, env, append([]string{blank("task_work") + ":" + workInside, blank("task_out") + ":" + outInside}, t.volumes...)
}

func (s *batchHost) containerScript(t *task, name string) sh.Script {
	owner, spec := s.session.Name, s.batch.file.Spec
	instance := docker.Instance{Image: blank("image"), Labels: container.Labels{
		Version: container.LabelVersion, Job: blank("job_id"), Launch: blank("job_id"), Name: name, Login: owner.Login, Owner: owner.Owner, Project: owner.Project, Service: owner.Batch,
	}}
	if s.batch.file.request.Count > 0 {
		instance.Labels.GPUs, instance.Labels.GPUUUIDs = blank("gpu_indexes"), blank("gpu_uuids")
	}
	instance.Command, instance.Env, spec.Volumes = s.inContainer(t)
	spec.Env, spec.User = nil, cmp.Or(spec.User, blank("as_user"))
	spec.DockerArgs = append([]string{"--workdir=" + path.Join(workInside, t.workdir)}, spec.DockerArgs...)
	script := spec.Script(instance, "")
	for i, v := range script.Vars {
		if v.Name == "env_exports" { // this is sh itself, and opens its own blanks
			script.Vars[i].Value = openBlanks(v.Value)
		}
	}
	return script
}

func (s *batchHost) serviceVars(t *task, name string) ([]sh.Var, error) {
	run := compose.Task{ID: blank("job_id"), Name: name, Batch: s.batch.file.Name, GPUs: blank("gpu_indexes"), Workdir: path.Join(workInside, t.workdir)}
	for n := range s.batch.file.request.Count {
		run.GPUUUIDs = append(run.GPUUUIDs, blank(fmt.Sprint("gpu_uuid_", n+1)))
	}
	run.Command, run.Env, run.Volumes = s.inContainer(t)
	vars, err := s.deployment.Task(run)
	for i, v := range vars {
		vars[i].Value = blankPattern.ReplaceAllString(v.Value, "$${$1}") // Compose fills them in
	}
	return vars, err
}
