// Package dpdispatcher reads the JSON files of deepmodeling's dpdispatcher, and
// says in fleet's terms what they ask for. docs/dpdispatcher.md has the rules.
package dpdispatcher

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/internal/syntax"
)

// Files name the parts of a submission. Each of the others wins over that part of Submission.
type Files struct {
	Submission, Machine, Resources string
	Tasks                          []string
}

// A Submission is tasks that work in one folder, and where and how they run.
type Submission struct {
	File    string // the first that has tasks
	Machine *Machine
	Resources
	Base  string // the local folder; every path and pattern here is from it, with slashes
	Tasks []Task

	Forward, Backward []string // the common files
	Warnings          []string
}

// A Task is one command.
type Task struct {
	Dir               string
	Command           string // as the file has it
	Forward, Backward []string
	outlog, errlog    *string // nil for no redirection
}

type submissionObject struct {
	WorkBase string            `json:"work_base"`
	Forward  []string          `json:"forward_common_files"`
	Backward []string          `json:"backward_common_files"`
	Tasks    []json.RawMessage `json:"task_list"`
}

type taskObject struct {
	Command  string   `json:"command"`
	WorkPath *string  `json:"task_work_path"`
	Forward  []string `json:"forward_files"`
	Backward []string `json:"backward_files"`
	Outlog   *string  `json:"outlog"`
	Errlog   *string  `json:"errlog"`
}

// Read reads a submission. Every error is a usage error.
func Read(files Files) (*Submission, error) {
	machineFile := cmp.Or(files.Machine, files.Submission)
	if machineFile == "" || files.Submission == "" && len(files.Tasks) == 0 {
		return nil, hint.Usage(errors.New("a submission needs a machine, resources and tasks"),
			"give --machine, --resources and --tasks, or one FILE that has all three")
	}
	machine, err := ReadMachine(machineFile)
	if err != nil {
		return nil, err
	}
	s := &Submission{File: files.Submission, Machine: machine, Base: machine.LocalRoot}
	if len(files.Tasks) > 0 {
		s.File = files.Tasks[0]
	}
	var resources node
	const submissionFile, resourcesFile = 0, 2 // indexes below; the tasks' files follow
	// One file may hold several parts, as dpgen keeps them.
	for i, file := range slices.Concat([]string{files.Submission, files.Machine, files.Resources}, files.Tasks) {
		if file == "" {
			continue
		}
		n, err := readFile(file)
		if err != nil {
			return nil, err
		}
		if n.member("machine").member("remote_profile").raw != nil && file != machineFile {
			machine.SecretFiles = append(machine.SecretFiles, file)
		}
		switch {
		case i == resourcesFile:
			resources = n.unwrapped("resources")
		case resources.raw == nil:
			resources = n.member("resources")
		}
		isTaskFile := i > resourcesFile
		if i == submissionFile || isTaskFile {
			if err := s.readTasks(n, isTaskFile || len(files.Tasks) == 0); err != nil {
				return nil, err
			}
		}
	}
	switch {
	case len(s.Tasks) == 0:
		return nil, hint.Usage(fmt.Errorf("%s has no tasks", s.File), "give it a task_list, or name their file with --tasks")
	case resources.raw == nil:
		return nil, hint.Usage(fmt.Errorf("%s has no resources", s.File), "add them, or name their file with --resources")
	}
	return s, s.readResources(resources)
}

func (s *Submission) warn(format string, args ...any) {
	s.Warnings = append(s.Warnings, fmt.Sprintf(format, args...))
}

// addWarnings takes the warnings of a decode, but not one for each of many tasks.
func (s *Submission) addWarnings(warnings []string, err error) error {
	const most = 10
	s.Warnings = append(s.Warnings, warnings[:min(len(warnings), max(most-len(s.Warnings), 0))]...)
	return err
}

// readTasks takes a submission, a list of tasks or one task.
func (s *Submission) readTasks(n node, withTasks bool) (err error) {
	var given submissionObject
	n = n.unwrapped("task")
	switch {
	case n.raw[0] == '[':
		_ = json.Unmarshal(n.raw, &given.Tasks) // it is a list
	case n.member("task_work_path").raw != nil || n.member("command").raw != nil:
		return s.readTask(n)
	default:
		if err := s.addWarnings(decode(n, &given, "machine", "resources", "api_version")); err != nil {
			return err
		}
		base := filepath.Join(s.Machine.LocalRoot, given.WorkBase)
		if filepath.IsAbs(given.WorkBase) {
			base = filepath.Clean(given.WorkBase)
		}
		if given.WorkBase != "" && base != s.Base {
			if len(s.Tasks) > 0 || s.Base != s.Machine.LocalRoot {
				return n.invalid("work_base", "is not that of the files before it", "run each work_base as a batch of its own")
			}
			s.Base = base
		}
		forward, errForward := patterns(n, "forward_common_files", ".", given.Forward)
		backward, errBackward := patterns(n, "backward_common_files", ".", given.Backward)
		if err := cmp.Or(errForward, errBackward); err != nil {
			return err
		}
		s.Forward = append(s.Forward, forward...)
		s.Backward = append(s.Backward, backward...)
		n.path = n.key("task_list")
	}
	for i := 0; withTasks && i < len(given.Tasks) && err == nil; i++ {
		err = s.readTask(node{n.file, fmt.Sprintf("%s[%d]", n.path, i), given.Tasks[i]})
	}
	return err
}

func (s *Submission) readTask(n node) error {
	given := taskObject{Outlog: new("log"), Errlog: new("err")}
	if err := s.addWarnings(decode(n, &given)); err != nil {
		return err
	}
	switch {
	case strings.TrimSpace(given.Command) == "":
		return n.invalid("command", "is missing", "give each task its shell text")
	case given.WorkPath == nil:
		return n.invalid("task_work_path", "is missing", `name the task's folder from work_base; "./" is that itself`)
	case !fs.ValidPath(path.Clean(*given.WorkPath)):
		return n.invalid("task_work_path", "leads out of work_base", "name a folder within it")
	}
	if err := syntax.CheckCommand(given.Command); err != nil {
		return n.invalid("command", "cannot be used: "+err.Error(), hint.Of(err))
	}
	t := Task{Dir: path.Clean(*given.WorkPath), Command: given.Command, outlog: given.Outlog, errlog: given.Errlog}
	var errForward, errBackward error
	t.Forward, errForward = patterns(n, "forward_files", t.Dir, given.Forward)
	t.Backward, errBackward = patterns(n, "backward_files", t.Dir, given.Backward)
	s.Tasks = append(s.Tasks, t)
	return cmp.Or(errForward, errBackward)
}

// patterns returns globs from the base, in which a backslash is a plain character and [*] a star.
func patterns(n node, key, dir string, given []string) ([]string, error) {
	dir = strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]").Replace(dir)
	joined := make([]string, len(given))
	for i, pattern := range given {
		joined[i] = path.Join(dir, pattern)
		if pattern == "" || path.IsAbs(pattern) || !fs.ValidPath(joined[i]) {
			return nil, n.invalid(key, fmt.Sprintf("has %q, which is not within work_base", pattern),
				"name files within it; a link there may lead anywhere")
		}
	}
	return joined, nil
}

// Script returns the bash that runs t, from the base. Its log gets the end of a failed task's errlog.
func (s *Submission) Script(t Task) string {
	var redirections, onFailure string
	for fd, log := range []*string{t.outlog, t.errlog} {
		if log != nil && *log != "" {
			redirections += fmt.Sprintf(" %d>>%s", fd+1, sh.Quote(*log))
			onFailure = fmt.Sprintf("[ \"$fleet_code\" = 0 ] || tail -n 20 %s\n", sh.Quote("./"+path.Clean(*log)))
		}
	}
	// The command has lines of its own, so that a comment after it ends there.
	text := fmt.Sprintf("fleet_base=$PWD\n%s\ncd \"$fleet_base\"/%s || exit\n(\n%s\n)%s\nfleet_code=$?\n%s",
		strings.Join(s.prepend, "\n"), sh.Quote(t.Dir), t.Command, redirections, onFailure)
	if epilogue := strings.Join(s.append, "\n"); strings.TrimSpace(epilogue) != "" {
		text += fmt.Sprintf("[ \"$fleet_code\" != 0 ] || (cd \"$fleet_base\" && eval %s) || echo 'fleet: append_script failed'\n",
			sh.Quote(epilogue))
	}
	return text + `exit "$fleet_code"`
}
