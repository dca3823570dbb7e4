package batch

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/internal/workspace"
)

// A taskDef is one task of a file, with its values filled in.
type taskDef struct {
	name, folder string
	dir          string // of each or each_remote
	values       []job.Value

	command      string   // shell text; "" runs the image's own
	flags        []string // from [args], for the image's own command
	workdir      string
	env          []string // with blanks
	volumes      []string // with blanks
	inputs       []string // globs in the project
	inputsDigest string
	outputs      string // words of sh
	timeout      time.Duration
	size         int // about, in bytes

	// Of a submission's task:
	given     string   // the command as its file has it
	shellEnv  string   // sh that exports variables
	forward   []string // its own files and folders
	backward  []string // the patterns of outputs
	contested []string // those of them that other tasks may write to
}

// hostFolder begins the name of the folder that has the task's results on its host.
func (r *taskDef) hostFolder() string { return workspace.TaskFolder(r.folder) }

const maxBatchSize = 200_000_000

// folders returns those that "each" names.
func (f *File) folders(root string) ([]string, error) {
	matches, err := fs.Glob(os.DirFS(root), path.Clean(f.Each))
	matches = slices.DeleteFunc(matches, func(name string) bool {
		info, err := os.Stat(filepath.Join(root, name))
		return err != nil || !info.IsDir() || strings.HasPrefix(path.Base(name), ".")
	})
	if err != nil || len(matches) == 0 {
		return nil, f.refuse(fmt.Sprintf("each = %q matches no folder in %s", f.Each, root),
			"name folders from the project's root; each_remote is for folders on the hosts")
	}
	return matches, nil
}

// expand returns the tasks in the file's order. dirs are the folders of each or each_remote.
func (f *File) expand(dirs []string) ([]*taskDef, error) {
	rows, combinations := max(len(dirs), len(f.Tasks), 1), 1
	for _, key := range f.matrixKeys {
		combinations *= len(f.Matrix[key].words)
	}
	if rows*combinations > maxTasks {
		return nil, f.tooMany()
	}
	taskDefs := make([]*taskDef, 0, rows*combinations)
	folders, size := map[string]string{}, int64(0)
	for row := range rows {
		var listed listedTask
		values := map[string]string{}
		if len(dirs) > 0 {
			listed.Name, values["dir"] = path.Base(dirs[row]), dirs[row]
		} else if len(f.Tasks) > 0 {
			listed = f.Tasks[row]
			listed.Name = listed.nameIn(row)
		}
		for key, value := range listed.Values {
			values[key] = value.String()
		}
		for n := range combinations {
			r, err := f.defineTask(listed, f.combine(n, listed.Name, maps.Clone(values)))
			if err != nil {
				return nil, err
			}
			// The first of a row tells how large the rest will be.
			size += int64(r.size)
			if size > maxBatchSize || n == 0 && int64(r.size)*int64(combinations) > maxBatchSize {
				return nil, f.refuse("its tasks are larger than 200 MB with their values filled in", "split it, or move the long text into a script")
			}
			// Many laptops' disks do not tell case.
			if other, taken := folders[strings.ToLower(r.folder)]; taken && other != r.name {
				r.folder += "-" + digest(r.name)[:6]
			}
			if _, taken := folders[strings.ToLower(r.folder)]; taken {
				return nil, f.refuse(fmt.Sprintf("two tasks are called %q", r.name), "give each value, folder or task a name of its own")
			}
			folders[strings.ToLower(r.folder)] = r.name
			taskDefs = append(taskDefs, r)
		}
	}
	return taskDefs, nil
}

// A combination is one task's name and values.
type combination struct {
	name   string
	values map[string]string
}

// combine adds the matrix's nth combination, in which the last key changes fastest.
func (f *File) combine(n int, rowName string, values map[string]string) combination {
	parts := make([]string, len(f.matrixKeys))
	for i, key := range slices.Backward(f.matrixKeys) {
		words := f.Matrix[key].words
		values[key] = words[n%len(words)]
		n /= len(words)
		parts[i] = key + "=" + values[key]
	}
	if rowName != "" {
		parts = slices.Insert(parts, 0, rowName)
	}
	name := cmp.Or(strings.Join(parts, ","), f.Name)
	values["name"] = cmp.Or(rowName, name)
	return combination{name, values}
}

// listValues puts the keys of the matrix last, in the file's order. It leaves out what only repeats the task's name.
func (f *File) listValues(values map[string]string) (listed []job.Value) {
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(values)), func(key string) bool {
		return key == "name" || slices.Contains(f.matrixKeys, key)
	})
	for _, key := range slices.Concat(others, f.matrixKeys) {
		listed = append(listed, job.Value{Name: key, Value: job.Text(values[key])})
	}
	return listed
}

func (f *File) defineTask(listed listedTask, c combination) (r *taskDef, err error) {
	fill := filler{values: c.values}
	r = &taskDef{name: c.name, folder: folderName(c.name), dir: c.values["dir"], flags: f.flags(&fill)}
	r.values = f.listValues(c.values)
	r.workdir = path.Clean(fill.text(cmp.Or(listed.Workdir, f.Workdir)))
	if command := strings.TrimSpace(cmp.Or(listed.Command, f.Command)); command != "" {
		r.command, r.flags = strings.TrimSpace(fill.shell(command)+" "+QuoteWords(r.flags)), nil
	}
	r.env = f.fillEnv(&fill, listed)
	for _, volume := range slices.Concat(f.Volumes, listed.Volumes) {
		r.volumes = append(r.volumes, placeVolume(fill.text(volume), strings.HasPrefix(volume, "{dir}")))
	}
	for _, input := range slices.Concat(f.Inputs, listed.Inputs) {
		r.inputs = append(r.inputs, path.Clean(fill.localGlob(input)))
	}
	if f.Each != "" {
		r.inputs = append(r.inputs, fill.localGlob("{dir}"))
	}
	for _, output := range slices.Concat(f.Outputs, listed.Outputs) {
		if filled := fill.text(output); !isInside(filled) {
			return nil, f.refuse(fmt.Sprintf("outputs cannot have %q", filled),
				"name files or whole folders below the working folder, with *, ? and **")
		}
		r.outputs += fill.shellGlob(path.Clean(output)) + " "
	}
	if len(listed.Timeout.words) == 0 {
		listed.Timeout = f.Timeout
	}
	r.timeout, err = f.timeout(listed.Timeout)
	if err != nil {
		return nil, err
	}
	fill.spend(r.name)
	r.size = fill.size
	if fill.err != nil {
		return nil, fmt.Errorf("%s: %w", f.path, fill.err)
	}
	return r, f.checkTaskDef(r)
}

// nameIn returns the name of the table that is the file's row, from 0.
func (t listedTask) nameIn(row int) string { return cmp.Or(t.Name, "task"+strconv.Itoa(row+1)) }

func (f *File) fillEnv(fill *filler, listed listedTask) (entries []string) {
	for _, entry := range slices.Concat(f.Env, listed.Env) {
		entries = append(entries, fill.env(entry))
	}
	return entries
}

func isInside(name string) bool { return name != "" && fs.ValidPath(path.Clean(name)) }

var shellName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*=`)

func (f *File) checkTaskDef(r *taskDef) error {
	switch {
	case r.command == "" && (!f.inContainers() || f.setup() != ""):
		return f.refuse("there is no command", `add one, such as command = "python train.py --lr {lr}"`)
	case !isInside(r.workdir):
		return f.refuse(fmt.Sprintf("workdir cannot be %q", r.workdir), "name a folder within the project")
	case slices.ContainsFunc(r.env, func(entry string) bool { return !shellName.MatchString(entry) }):
		return f.refuse("env has an entry that cannot be used", "write NAME=VALUE, with letters, digits and '_' in the name")
	}
	spec := f.Spec
	spec.Env, spec.Volumes = r.env, nil
	for _, volume := range r.volumes {
		spec.Volumes = append(spec.Volumes, job.ExpandPlaceholders(volume, func(string) string { return "/host" }))
	}
	if key, next := spec.Check(); key != "" {
		return hint.Usage(fmt.Errorf("%s: %s has a value that cannot be used", f.path, key), "%s", next)
	}
	return nil
}

// placeVolume begins a path in the project or in the home with where that lies on the host.
func placeVolume(volume string, isPath bool) string {
	source, _, _ := strings.Cut(volume, ":")
	switch {
	case source == "~" || strings.HasPrefix(source, "~/"):
		return job.Placeholder("HOME") + volume[1:]
	case !path.IsAbs(source) && isInside(source) && (isPath || source == "." || strings.Contains(source, "/")):
		return path.Join(job.Placeholder(job.WorkVariable), source) + volume[len(source):]
	}
	return volume
}

// flags turns [args] into words.
func (f *File) flags(fill *filler) (words []string) {
	for _, key := range f.argKeys {
		flag, given := "--"+key, f.Args[key]
		fill.spend(flag)
		if len(key) == 1 {
			flag = "-" + key
		}
		onByDefault := slices.Contains(f.FalseFlags, key)
		switch {
		case !given.isBool:
			words = append(words, flag)
			for _, word := range given.words {
				words = append(words, fill.text(word))
			}
		case given.words[0] == "true" && !onByDefault:
			words = append(words, flag)
		case given.words[0] == "false" && onByDefault:
			words = append(words, "--dont_"+key)
		}
	}
	return words
}

// setup is the bash that loads modules, a cluster's own first, and reads source's files, or "".
func (f *File) setup(clusterModules ...string) string {
	var text string
	if f.submission != nil && len(f.submission.Preamble) > 0 {
		text = strings.Join(f.submission.Preamble, "\n") + "\n"
	}
	if f.ModulePurge {
		text += sh.Step("module purge")
	}
	text += sh.ModuleSteps("unload", f.ModuleUnload) + sh.ModuleSteps("load", slices.Concat(clusterModules, f.Modules))
	return text + sh.SourceSteps(f.Source)
}
