package slurm

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/fleet/fleet/internal/apptainer"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/internal/slurmlist"
	"github.com/fleet/fleet/internal/spool"
)

var (
	//go:embed node.sh
	nodeLibrary string
	//go:embed node_files.sh
	nodeFilesLibrary string
	//go:embed node_record.sh
	nodeRecordLibrary string
	//go:embed node_image.sh
	nodeImageLibrary string
)

// A submission is one call of sbatch.
type submission struct {
	specs  []job.Spec
	header header
	record slurmlist.Record

	group     string // the folder of its batch's submissions, below projects/
	number    int
	abandoned []int

	setup   string // bash that runs before each task
	codeDir string // that a single job starts in, or that tasks get a copy of; "" for the login's home
	ownCopy string // the frozen files that a single job has to itself; "" if there are none
}

// taskOf returns the zero Task for a job that is of no batch.
func taskOf(spec job.Spec) *job.Task {
	if spec.Task == nil {
		return new(job.Task)
	}
	return spec.Task
}

// resultsOnNode returns a single job's folders, in a form that the node's script completes.
func resultsOnNode(spec job.Spec) job.Results { return spec.ResultsIn(job.Placeholder("projects")) }

// ownFolders returns those that the node makes for a job, and removes again if they stay empty.
func (s submission) ownFolders(spec job.Spec) []string {
	if spec.Task != nil {
		return []string{spool.CheckpointDir(s.record.Results, spec.Task)}
	}
	results := resultsOnNode(spec)
	return []string{string(results.Out), string(results.Checkpoint)}
}

// Fit implements backend.Scheduler.
func (b *Backend) Fit(specs []job.Spec) int {
	const scriptSize = 1 << 20 // a quarter of what Slurm takes by default
	most := min(len(specs), b.Cluster().MaxArray)
	size := 0
	for i, spec := range specs[:most] {
		size += len(caseArm(i, spec))
		if i > 0 && size > scriptSize {
			return i
		}
	}
	return most
}

// script returns what sbatch gets. Slurm's administrators can read it, so it holds no variable's value.
func (s submission) script() string {
	var text strings.Builder
	text.WriteString("#!/bin/sh\n")
	for _, flag := range s.header.flags() {
		text.WriteString("#SBATCH " + flag + "\n")
	}
	text.WriteString(". ./fleet.sh || exit\n")
	if s.setup != "" {
		text.WriteString("task_setup=" + quoteReadably(s.setup) + "\n")
	}
	text.WriteString("case $index in\n")
	for i, spec := range s.specs {
		text.WriteString(caseArm(i, spec))
	}
	return text.String() + "esac\nrun_task\n"
}

// caseArm returns the part of the script that describes one task.
func caseArm(index int, spec job.Spec) string {
	task := taskOf(spec)
	text := fmt.Sprintf("%d) job_id=%s", index, spec.ID)
	for _, v := range []sh.Var{
		{Name: "task_folder", Value: string(task.Folder)},
		{Name: "task_workdir", Value: strings.TrimPrefix(path.Clean("/"+string(task.Workdir)), "/")},
		{Name: "task_outputs", Value: strings.TrimSpace(string(task.Outputs))},
		{Name: "task_project", Value: projectSetup(spec)},
		sh.Seconds("task_timeout", spec.Timeout),
	} {
		if v.Value != "" {
			text += " " + v.Name + "=" + quoteReadably(v.Value)
		}
	}
	return text + "\n\t" + "task_command=" + quoteReadably(commandOnNode(spec)) + " ;;\n"
}

// quoteReadably quotes text in the way that changes it least.
func quoteReadably(text string) string {
	if strings.Contains(text, "'") && !strings.ContainsAny(text, "\"$`\\") {
		return `"` + text + `"`
	}
	return sh.Quote(text)
}

// library returns fleet.sh, which the script reads on its node.
func (s submission) library() string {
	task := taskOf(s.specs[0])
	sharedDir := ""
	if task.Shared != nil {
		sharedDir = string(task.Shared.Dir)
		if sharedDir == "" {
			sharedDir = s.codeDir
		}
	}
	imageLibrary := ""
	if s.specs[0].Container != nil {
		imageLibrary = apptainer.Library + nodeImageLibrary
	}
	var text strings.Builder
	for _, v := range []sh.Var{
		{Name: "image_library", Value: imageLibrary},
		{Name: "code_dir", Value: s.codeDir},
		{Name: "own_copy", Value: s.ownCopy},
		{Name: "patch", Value: s.specs[0].Stage.Patch()},
		{Name: "data_names", Value: sh.Quote(s.specs[0].Data.Names()...)},
		{Name: "shared", Value: sharedDir},
		{Name: "results", Value: s.record.Results},
		{Name: "retries", Value: strconv.Itoa(s.specs[0].Retries)},
		sh.Seconds("task_grace", s.specs[0].TimeoutGrace()),
		{Name: "nodes", Value: strconv.Itoa(s.header.Nodes)},
	} {
		text.WriteString(v.Name + "=" + sh.Quote(v.Value) + "\n")
	}
	return text.String() + sh.Processes + nodeFilesLibrary + nodeRecordLibrary + nodeLibrary
}

// exports returns the file that only the login can read: a line of sh for all tasks, and then one for each.
func (s submission) exports() string {
	var text strings.Builder
	writeLine := func(vars ...sh.Var) {
		for _, v := range vars {
			text.WriteString(v.Name + "=" + strings.ReplaceAll(sh.Quote(v.Value), "\n", `'"$newline"'`) + " ")
		}
		text.WriteString("\n")
	}
	common := commonEnv(s.specs)
	writeLine(
		sh.Var{Name: "common_env", Value: envWords(common)},
		sh.Var{Name: "common_inputs", Value: sh.Quote(sharedFolderOf(s.specs[0]).CommonInputs...)},
	)
	for _, spec := range s.specs {
		writeLine(
			sh.Var{Name: "task_env", Value: envWords(envOnNode(spec)[len(common):])},
			sh.Var{Name: "task_own", Value: envWords(s.ownFolders(spec))},
			sh.Var{Name: "task_exports", Value: cmp.Or(spec.ShellTask(), new(job.Task)).ExportText()},
			sh.Var{Name: "task_inputs", Value: sh.Quote(sharedFolderOf(spec).Inputs...)},
		)
	}
	return text.String()
}

func sharedFolderOf(spec job.Spec) job.SharedFolder {
	if shared := taskOf(spec).Shared; shared != nil {
		return *shared
	}
	return job.SharedFolder{}
}

// commonEnv returns the entries that all specs begin with.
func commonEnv(specs []job.Spec) []string {
	common := envOnNode(specs[0])
	for _, spec := range specs[1:] {
		env := envOnNode(spec)
		for len(common) > len(env) || !slices.Equal(common, env[:len(common)]) {
			common = common[:len(common)-1]
		}
	}
	return common
}

// envWords returns entries as words of sh, in which the node's script fills in host variables.
func envWords(entries []string) string {
	return job.ExpandPlaceholders(sh.Quote(entries...), func(name string) string { return `'"${` + name + `}"'` })
}

func (s submission) names() string {
	var text strings.Builder
	for _, spec := range s.specs {
		task := taskOf(spec)
		name := slurmlist.TaskName{Job: spec.ID, Name: spec.Job().Name, Key: task.Key, Folder: string(task.Folder)}
		line, _ := json.Marshal(name) // strings encode
		text.Write(append(line, '\n'))
	}
	return text.String()
}
