package batch

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/job"
)

// FindFile returns the path of the file of the project's batch with that name, or "".
func FindFile(root, name string) string {
	return cmp.Or(FindStartedFile(root, name), ifBatchFile(name+".toml"), ifBatchFile(filepath.Join(root, name+".toml")))
}

// FindStartedFile is FindFile for a batch that was started from this folder.
func FindStartedFile(root, name string) string {
	noted, isOnRecord := home(ResultsDir(root, name)).sourcePath()
	if !isOnRecord || folderName(name) != name {
		return ""
	}
	return ifBatchFile(filepath.Join(root, filepath.FromSlash(noted)))
}

func ifBatchFile(path string) string {
	info, err := os.Stat(path)
	if err != nil || info.IsDir() || filepath.Base(path) == config.FileName {
		return ""
	}
	return path
}

// envDigest is enough to tell a change, and too little to guess a secret by.
func envDigest(entries []string) string {
	if len(entries) == 0 {
		return ""
	}
	return digest(entries...)[:4]
}

// EnvOf returns the env of a task that has run, which its record lacks, from the file of its batch.
// It fails unless the file still gives the task the same.
func EnvOf(root, batchName string, task *job.Task) ([]string, error) {
	if task.EnvDigest == "" {
		return nil, nil
	}
	path := FindFile(root, batchName)
	if path == "" {
		return nil, fmt.Errorf("the file of the batch %s is gone", batchName)
	}
	f, err := Read(path)
	if err != nil {
		return nil, err
	}
	values := map[string]string{}
	for _, value := range task.Values {
		values[value.Name] = string(value.Value)
	}
	values["name"] = f.rowName(string(task.Name))
	listed := listedTask{}
	for row, candidate := range f.Tasks {
		if candidate.nameIn(row) == values["name"] {
			listed = candidate
		}
	}
	fill := filler{values: values}
	entries := f.fillEnv(&fill, listed)
	if fill.err != nil || envDigest(entries) != task.EnvDigest {
		return nil, fmt.Errorf("env in %s has changed since", filepath.Base(path))
	}
	return entries, nil
}

// rowName returns what {name} stands for in the task of that name: its folder's or table's name, if it has one.
func (f *File) rowName(taskName string) string {
	if len(f.matrixKeys) == 0 {
		return taskName
	}
	row, _, _ := strings.Cut(taskName, ","+f.matrixKeys[0]+"=")
	return row
}

// KnownHosts returns the host that has the plan of the project's batch, and so knows its other hosts; nil if it was not started here.
func KnownHosts(root, name string) []string {
	plan, _ := home(ResultsDir(root, name)).planLocation() // whoever goes on with the batch reports a failure
	if plan == nil {
		return nil
	}
	return []string{plan.PlanHost.Host}
}

// JobPattern returns the glob for the job of BATCH/TASK, whoever its owner is. Any other name stays as it is.
func JobPattern(name string) string {
	batchName, task, isTask := strings.Cut(name, "/")
	if !isTask {
		return name
	}
	return "*_" + jobName("", batchName, task)
}
