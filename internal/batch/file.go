// Package batch runs many tasks over cards as they come free. It reads a batch
// file, deals its tasks to a spool on each host, and follows them home.
package batch

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/BurntSushi/toml"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/dpdispatcher"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/textfile"
	"github.com/fleet/fleet/internal/tomlfile"
	"github.com/fleet/fleet/internal/units"
)

// The client needs some 4 kB for each task, and has to fit in the 4 GB that a login node may allow.
const maxTasks = 200_000

// definition is the keys of a batch file.
type definition struct {
	Command string   `toml:"command"`
	Workdir string   `toml:"workdir"`
	Inputs  []string `toml:"inputs"`
	Outputs []string `toml:"outputs"`
	Timeout value    `toml:"timeout"`
	Retries int      `toml:"retries"`
	Cleanup string   `toml:"cleanup"`

	GPUs      *int   `toml:"gpus"`
	PerGPU    *int   `toml:"per_gpu"`
	Slots     *int   `toml:"slots"`
	GPUModel  string `toml:"gpu_model"`
	GPUMemory string `toml:"gpu_memory"`

	Priority string `toml:"priority"`
	Grace    value  `toml:"grace"`
	Share    value  `toml:"share"`

	Service string `toml:"service"`
	Image   string `toml:"image"`
	Build   string `toml:"build"`
	docker.Spec

	ModulePurge  bool     `toml:"module_purge"`
	ModuleUnload []string `toml:"module_unload"`
	Modules      []string `toml:"modules"`
	Source       []string `toml:"source"`

	Each       string           `toml:"each"`
	EachRemote string           `toml:"each_remote"`
	Matrix     map[string]value `toml:"matrix"`
	Args       map[string]value `toml:"args"`
	FalseFlags []string         `toml:"false_flags"`
	Tasks      []listedTask     `toml:"task"`

	Slurm job.SchedulerSettings `toml:"slurm"`
}

// A listedTask is a [[task]]. Its lists add to the file's, and its other keys replace them.
type listedTask struct {
	Name    string           `toml:"name"`
	Command string           `toml:"command"`
	Workdir string           `toml:"workdir"`
	Timeout value            `toml:"timeout"`
	Inputs  []string         `toml:"inputs"`
	Outputs []string         `toml:"outputs"`
	Volumes []string         `toml:"volumes"`
	Env     docker.Pairs     `toml:"env"`
	Values  map[string]value `toml:"values"`
}

// A value is a TOML scalar or a list of them, as text.
type value struct {
	words          []string
	isList, isBool bool
}

// UnmarshalTOML implements toml.Unmarshaler.
func (v *value) UnmarshalTOML(given any) error {
	items, isList := given.([]any)
	if !isList {
		items = []any{given}
	}
	_, isBool := given.(bool)
	*v = value{isList: isList, isBool: isBool}
	for _, item := range items {
		switch item := item.(type) {
		case string, int64, bool:
			v.words = append(v.words, fmt.Sprint(item))
		case float64:
			text := strconv.FormatFloat(item, 'f', -1, 64)
			if size := math.Abs(item); size != 0 && size < 1e-4 || size >= 1e16 { // as Python prints it
				text = strconv.FormatFloat(item, 'e', -1, 64)
			}
			if !strings.ContainsAny(text, ".eIN") {
				text += ".0"
			}
			v.words = append(v.words, text)
		default:
			return errors.New("it must be text, a number, true or false, or a list of these")
		}
	}
	return nil
}

func (v value) String() string { return strings.Join(v.words, " ") }

// A File is a batch file that has been read and checked.
type File struct {
	Name string // of the batch
	path string // as the user gave it
	definition

	matrixKeys, argKeys []string // in the file's order
	request             gpuprobe.Request
	perGPU, slots       int

	priority    job.Priority
	grace       time.Duration
	shareMiB    int // 0 unless share names a size
	isAutoShare bool

	submission *dpdispatcher.Submission // nil for a file of fleet's own
}

func stem(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }

// Read reads a batch file. Every error is a usage error.
func Read(path string) (*File, error) {
	f := &File{path: path, Name: stem(path)}
	if err := tomlfile.Read(path, &f.definition); err != nil {
		return nil, err
	}
	text, err := textfile.Read(path)
	if err != nil {
		return nil, hint.Usage(err, "make the file readable")
	}
	meta, err := toml.Decode(text, new(toml.Primitive))
	if err != nil {
		return nil, hint.Usage(fmt.Errorf("%s: %w", path, err), "run the command again when the file is saved")
	}
	for _, key := range meta.Keys() {
		if len(key) == 2 && key[0] == "matrix" {
			f.matrixKeys = append(f.matrixKeys, key[1])
		} else if len(key) == 2 && key[0] == "args" {
			f.argKeys = append(f.argKeys, key[1])
		}
	}
	key, next := config.CheckSlurm(f.Slurm)
	switch {
	case key != "":
		return nil, f.refuse("slurm."+key+" has a value that cannot be used", next)
	case folderName(f.Name) != f.Name:
		return nil, f.refuse("its name cannot be that of a folder of results", "rename the file")
	}
	for _, check := range []func() error{f.checkCards, f.checkPriority, f.checkShare, f.checkKind, f.checkTasks} {
		if err := check(); err != nil {
			return nil, err
		}
	}
	return f, nil
}

func (f *File) refuse(problem, next string) error {
	return hint.Usage(fmt.Errorf("%s: %s", f.path, problem), "%s", next)
}

func (f *File) inContainers() bool { return f.Service != "" || f.Image != "" || f.Build != "" }

// timeout reads a bare number as seconds.
func (f *File) timeout(given value) (time.Duration, error) {
	text := given.String()
	if text == "" {
		return 0, nil
	}
	limit, err := units.ParseSeconds(text)
	if err != nil {
		return 0, f.refuse("timeout cannot be "+strconv.Quote(text), err.Error())
	}
	return limit, nil
}
