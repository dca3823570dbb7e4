package job

import (
	"strings"

	"github.com/fleet/fleet/internal/sh"
)

// A Task is the part of a Spec that only a batch's jobs have. Such a Spec gets its ID and its folders when it starts.
type Task struct {
	Key  string `json:"key"` // tells the task from all others, and from itself after a change
	Name Text   `json:"name"`
	// Folder begins the name of the folder on the host that holds the task's results.
	Folder Text `json:"folder"`
	// Values are those of its matrix, folder or table. They are for its record.
	Values []Value `json:"values,omitempty"`

	// Continues is the id of the attempt that has yielded or was crowded out, if this one is to go on in its folders.
	Continues string `json:"continues,omitempty"`
	// RunsAlone says that the task has run out of memory beside others, and shares no card any more.
	RunsAlone bool `json:"runs_alone,omitempty"`

	// Workdir is where the command starts, below the task's copy of the code.
	Workdir Text `json:"workdir"`
	// Outputs are the patterns of the files to gather, from Workdir, as words of sh; see package glob.
	Outputs Text `json:"outputs,omitempty"`
	// Shared is set if the tasks work in one folder, and get no copy of their own.
	Shared *SharedFolder `json:"shared,omitempty"`

	// LoginShell says that a process runs in a login shell. Setup is bash that runs there first.
	LoginShell bool `json:"login_shell,omitempty"`
	Setup      Text `json:"setup,omitempty"`
	// Exports is sh that sets variables after Setup.
	Exports Text `json:"exports,omitempty"`
	// Env has the NAME=VALUE entries that are set last. A value may hold a Placeholder.
	Env Words `json:"env,omitempty"`
	// EnvDigest tells a rerun whether the batch's file still has the same; "" if it had none.
	EnvDigest string `json:"env_digest,omitempty"`

	// Mounts are the paths on the host that a container mounts. Those that are missing are made.
	Mounts Words `json:"mounts,omitempty"`
}

// A SharedFolder is one that all tasks of a batch work in.
type SharedFolder struct {
	Dir Text `json:"dir,omitempty"` // "" for the folder of the frozen code itself
	// Inputs are the task's own files and folders there. A retry gets them back as they were uploaded.
	Inputs Words `json:"inputs,omitempty"`
	// CommonInputs are those of all tasks. A retry gets back the ones that are missing.
	CommonInputs Words `json:"common_inputs,omitempty"`
}

// ExportText returns sh that sets the task's own variables. Placeholders are left to that shell.
func (t *Task) ExportText() string {
	var text strings.Builder
	text.WriteString(string(t.Exports))
	for _, entry := range t.Env {
		quoted := ExpandPlaceholders(sh.Quote(entry), func(name string) string { return `'"${` + name + `}"'` })
		text.WriteString("export " + quoted + "\n")
	}
	return text.String()
}

// The Placeholders that a host fills in for a task, besides the login's variables. Their names are part of tasks' keys.
const (
	WorkVariable = "task_work" // the task's copy of the code
	OutVariable  = "task_out"  // the folder of its results
)
