package dotenv

import (
	"maps"
	"slices"

	"github.com/fleet/fleet/internal/textfile"
)

// keptFromJobs are the variables that a job has from its login, its image or its cards, whatever .env says.
var keptFromJobs = []string{
	"HOME", "PWD", "OLDPWD", "USER", "LOGNAME", "UID", "GID", "SHELL", "PATH", "HOSTNAME", "IFS", "CUDA_VISIBLE_DEVICES",
	"NVIDIA_VISIBLE_DEVICES",
}

// A JobEnv is a project's .env for jobs that Compose does not start, and that get its values in place of the file.
// The zero JobEnv has none.
type JobEnv struct {
	// Name is what messages call the file.
	Name string
	// HostNames are the variables of a host that the values depend on.
	HostNames []string

	file *File
}

// ReadJobEnv reads and checks the file at path, which messages call name.
func ReadJobEnv(path, name string) (JobEnv, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return JobEnv{}, textfile.Refuse(err, "make the file readable")
	}
	file, err := Parse(name, text)
	if err != nil {
		return JobEnv{}, err
	}
	variables := New(nil)
	if _, err := variables.Values(file, nil); err != nil {
		return JobEnv{}, AsUsage(err)
	}
	return JobEnv{Name: name, HostNames: variables.HostNames(), file: file}, nil
}

// Entries returns the values on host, as NAME=VALUE.
func (e JobEnv) Entries(host Host) ([]string, error) {
	if e.file == nil {
		return nil, nil
	}
	values, err := New(host).Values(e.file, nil)
	if err != nil {
		return nil, err
	}
	var entries []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if isForJobs(name) {
			entries = append(entries, name+"="+values[name])
		}
	}
	return entries, nil
}

// Names returns those of the variables that jobs get from the file, sorted.
func (e JobEnv) Names() []string {
	if e.file == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(e.file.firstLine)), func(name string) bool { return !isForJobs(name) })
}

func isForJobs(name string) bool {
	return identifier.MatchString(name) && !slices.Contains(keptFromJobs, name)
}
