package job

import (
	"path"
	"strings"
)

// A Rerun is the part of a Spec that says which job it repeats.
type Rerun struct {
	Of string `json:"of"` // that job's id
	// Task is set if that was a task of a batch. The rerun is no part of the batch, and only sets up its shell as the task did.
	Task *Task `json:"task,omitempty"`
	// Batch is then the name of that batch.
	Batch string `json:"batch,omitempty"`
}

// ShellTask returns the task whose setup and variables come before the command of a process, or nil.
func (s Spec) ShellTask() *Task {
	if s.Rerun != nil {
		return s.Rerun.Task
	}
	return s.Task
}

// BatchName returns that of the batch which ShellTask is of.
func (s Spec) BatchName() string {
	if s.Rerun != nil {
		return s.Rerun.Batch
	}
	return s.Service
}

// StartsIn returns the folder that a placed job starts in, from the top of its copy of the code; "." for a container of run.
func (s Spec) StartsIn() string {
	if task := s.ShellTask(); task != nil {
		return path.Clean("./" + string(task.Workdir))
	}
	if s.Stage == nil || s.InContainer() {
		return "."
	}
	return path.Clean("./" + strings.TrimPrefix(string(s.Dir), s.Stage.FrozenDir()))
}

// A Value is what one of a task's placeholders stands for.
type Value struct {
	Name  string `json:"name"`
	Value Text   `json:"value"`
}

// Made tells what a Compose's Document was made of, without a secret. It is for the job's record.
type Made struct {
	Service string `json:"service,omitempty"`
	// Code is the digest of the files that the service mounts. A task has its copy of the project besides.
	Code string `json:"code,omitempty"`
	// Volumes are those that the job has added to the service's own.
	Volumes Words `json:"volumes,omitempty"`
	// Files are the compose files, by their path in the project, and Digest is of their content.
	Files  []string `json:"files,omitempty"`
	Digest string   `json:"digest,omitempty"`
	// Script is the script that takes the place of the service's command, or "". Args are its own, or else the command.
	Script string `json:"script,omitempty"`
	Args   Words  `json:"args,omitempty"`
	NoDeps bool   `json:"no_deps,omitempty"`
	// Variables are the names of those that were laid over the service's own.
	Variables []string `json:"variables,omitempty"`
	// Lasting names the folders that it mounts which last on the host, and are not among its frozen files.
	Lasting []string `json:"lasting,omitempty"`
	// Images are those that fleet has built, by service.
	Images map[string]string `json:"images,omitempty"`
}

// withoutValues returns the task without the values of its variables. t may be nil.
func (t *Task) withoutValues() *Task {
	if t == nil {
		return nil
	}
	task := *t
	task.Env, task.Exports = nil, ""
	return &task
}
