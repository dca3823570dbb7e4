package slurm

import (
	"context"
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/bare"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/internal/workspace"
	"github.com/fleet/fleet/remote"
)

var (
	//go:embed submit.sh
	submitScript string
	//go:embed node.sh
	nodeLibrary string
)

const recordVersion = 1

// A Record describes a submission on its cluster.
type Record struct {
	Version int       `json:"version"`
	Owner   string    `json:"owner"`
	Project string    `json:"project"`
	Service string    `json:"service"`
	Script  string    `json:"script,omitempty"`
	IsArray bool      `json:"array"`
	Round   int       `json:"round,omitempty"`   // how often its batch was started afresh
	Code    string    `json:"code,omitempty"`    // the version of its batch's code
	Results string    `json:"results,omitempty"` // where each task has a folder
	Folders []string  `json:"folders,omitempty"` // that clean must leave while a task is listed
	Created time.Time `json:"created"`
}

// A Task is one command of a submission.
type Task struct {
	Job, Name string
	Key       string // by which its batch knows it
	Folder    string // of its results, without the job's id

	Command string // shell text, which Slurm's administrators can read
	Exports string // shell text that comes before it, which they cannot
	Workdir string
	Outputs string // words of sh
	Timeout time.Duration
}

// A Submission is one call of sbatch.
type Submission struct {
	Record
	Resources
	Name string // as squeue shows it

	// Group and Number say where it is kept. Only one submission can ever have them.
	Group  string
	Number int
	// Abandoned are the numbers of earlier ones that must not start after this one.
	Abandoned []int

	Setup  string   // bash that runs before each task
	Env    []string // NAME=VALUE, set before Setup
	Frozen string   // the code; "" for the login's home
	Shared string   // a folder that tasks work in, in place of a copy of Frozen each
	Tasks  []Task
}

// TaskDir stands, in a Submission's Env, for the folder that each task works in.
var TaskDir = rand.Text()

// BatchGroup returns the Group of a batch in the project with that key.
func BatchGroup(key, batch string) string { return path.Join(key, Kind, "batch-"+job.Slug(batch)) }

// RunGroup returns the Group of a single job.
func RunGroup(key, id string) string { return path.Join(key, Kind, "run-"+id) }

// Handle returns the runner's name for a task.
func (s Submission) Handle(index int) string {
	return path.Join(s.Group, strconv.Itoa(s.Number), strconv.Itoa(index))
}

// Fitting returns how many of tasks, from the first, go in one submission of at most most.
func Fitting(tasks []Task, most int) int {
	const scriptSize = 1 << 20 // a quarter of what Slurm takes by default
	size := 0
	for i, t := range tasks {
		if size += len(t.arm(i)); i > 0 && (i >= most || size > scriptSize) {
			return i
		}
	}
	return len(tasks)
}

func (t Task) arm(index int) string {
	text := fmt.Sprintf("%d) job_id=%s", index, t.Job)
	for _, v := range []sh.Var{
		{Name: "task_folder", Value: t.Folder}, {Name: "task_workdir", Value: strings.TrimPrefix(path.Clean("/"+t.Workdir), "/")},
		{Name: "task_outputs", Value: t.Outputs}, sh.Seconds("task_timeout", t.Timeout),
	} {
		if v.Value != "" {
			text += " " + v.Name + "=" + readable(v.Value)
		}
	}
	return text + "\n\ttask_command=" + readable(t.Command) + " ;;\n"
}

// readable quotes text in the way that changes it least.
func readable(text string) string {
	if strings.Contains(text, "'") && !strings.ContainsAny(text, "\"$`\\") {
		return `"` + text + `"`
	}
	return sh.Quote(text)
}

// Text returns the script that sbatch gets. It holds no variable's value.
func (s Submission) Text() string {
	var text strings.Builder
	text.WriteString("#!/bin/sh\n")
	for _, flag := range s.header(s.Name, len(s.Tasks), s.IsArray) {
		text.WriteString("#SBATCH " + flag + "\n")
	}
	text.WriteString(". ./fleet.sh || exit\n")
	if s.Setup != "" {
		text.WriteString("task_setup=" + readable(s.Setup) + "\n")
	}
	text.WriteString("case $index in\n")
	for i, t := range s.Tasks {
		text.WriteString(t.arm(i))
	}
	return text.String() + "esac\nrun_task\n"
}

// library returns fleet.sh, which the script reads on its node.
func (s Submission) library() string {
	var text strings.Builder
	for _, v := range []sh.Var{
		{Name: "frozen", Value: s.Frozen}, {Name: "shared", Value: s.Shared}, {Name: "results", Value: s.Results},
		{Name: "retries", Value: strconv.Itoa(s.Retries)}, {Name: "nodes", Value: strconv.Itoa(s.Nodes)},
	} {
		text.WriteString(v.Name + "=" + sh.Quote(v.Value) + "\n")
	}
	return text.String() + bare.ProcessLibrary() + workspace.TaskLibrary + nodeLibrary
}

// exports returns a line of sh for all tasks, and then one for each.
func (s Submission) exports() string {
	var text strings.Builder
	oneLine := func(name, value string) {
		text.WriteString(name + "=" + strings.ReplaceAll(sh.Quote(value), "\n", `'"$newline"'`) + "\n")
	}
	oneLine("common_env", strings.ReplaceAll(sh.Quote(s.Env...), TaskDir, `'"$task_work"'`))
	for _, t := range s.Tasks {
		oneLine("task_exports", t.Exports)
	}
	return text.String()
}

func (s Submission) names() string {
	var text strings.Builder
	for _, t := range s.Tasks {
		line, _ := json.Marshal(listedTask{t.Job, t.Name, t.Key, t.Folder}) // strings always encode
		text.WriteString(string(line) + "\n")
	}
	return text.String()
}

var (
	// ErrTaken tells that another client has used the submission's Number first.
	ErrTaken = errors.New("another client is submitting the same tasks")
	// ErrQueueFull tells that fewer tasks might be taken.
	ErrQueueFull = errors.New("the cluster takes no more of your jobs for now")
	// ErrUnsure tells that Slurm may have the job.
	ErrUnsure = errors.New("sbatch gave no clear answer")

	queueFull = regexp.MustCompile(`(?i)MaxSubmit|GrpSubmit`)
)

// Submit hands s to sbatch, and returns Slurm's id. A stage, if not nil, has frozen its code.
// The host goes through with it even if the connection is lost.
func Submit(ctx context.Context, host hostconn.Host, stage *workspace.Stage, s Submission) (string, error) {
	s.Version, s.Created = recordVersion, time.Now()
	record, _ := json.Marshal(s.Record) // strings and a time always encode
	call := sh.Script{Name: "sbatch", Text: library + workspace.TaskLibrary + submitScript, Timeout: 10 * time.Minute, Vars: []sh.Var{
		{Name: "group", Value: s.Group}, {Name: "number", Value: strconv.Itoa(s.Number)}, {Name: "record", Value: string(record)},
		{Name: "names", Value: s.names()}, {Name: "exports", Value: s.exports()}, {Name: "script", Value: s.Text()}, {Name: "library", Value: s.library()},
		{Name: "frozen", Value: s.Frozen}, sh.Flag("stamped", s.Results != "" && s.Shared == ""), sh.Flag("staged", stage != nil), sh.Flag("is_array", s.IsArray),
	}}
	for _, n := range s.Abandoned {
		call.Args = append(call.Args, strconv.Itoa(n))
	}
	if stage != nil {
		call = stage.Script(call)
	} else {
		call = host.Script(call)
	}
	out, err := host.Run(ctx, call)
	if _, refused := errors.AsType[*remote.ExitError](err); refused {
		return "", hint.With(err, "check that the login can write to remote_dir, and that its disk is not full")
	} else if err != nil {
		return "", errors.Join(ErrUnsure, err)
	}
	word, said, _ := strings.Cut(strings.TrimSpace(string(out)), " ")
	said = strings.NewReplacer("sbatch: error: ", "", "sbatch: ", "", "\n", "; ").Replace(said)
	switch {
	case word == "submitted":
		return said, nil
	case word == "taken":
		return "", ErrTaken
	case word != "refused":
		return "", fmt.Errorf("%w: %s", ErrUnsure, said)
	case queueFull.MatchString(said) && s.IsArray:
		return "", fmt.Errorf("%w: %s", ErrQueueFull, said)
	}
	return "", hint.With(fmt.Errorf("sbatch refuses the job: %s", said), "correct [slurm] or the cards asked for; --dry-run shows the script, and 'fleet availability' the partitions")
}
