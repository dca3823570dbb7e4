package records

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/textfile"
)

// SavedFolder lies among a host's results, and has ID.json and ID.patch for each job of run and deploy.
const SavedFolder = "fleet-records"

// TaskFile lies in the folder of a task's results, and names its host.
const TaskFile = ".fleet-task.json"

// Locate returns the local record that a path means, or "": a folder of results, a record's own file, or BATCH/TASK.
func Locate(path, resultsDir string) string {
	candidates := []string{filepath.Join(path, job.RecordFile)}
	if strings.ContainsAny(path, "/"+string(filepath.Separator)) {
		candidates = append(candidates, filepath.Join(resultsDir, path, job.RecordFile))
	}
	if filepath.Ext(path) == ".json" {
		candidates = append(candidates, path)
	}
	for _, name := range candidates {
		if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() {
			return name
		}
	}
	return ""
}

var idPrefix = regexp.MustCompile(`^[0-9a-f]{6,12}$`)

// Search returns the fetched records of the ended jobs whose ids begin with id, one for each job.
// It leaves out ranks, since one may have succeeded in a job that has failed.
func Search(id, resultsDir string) (files []string) {
	if !idPrefix.MatchString(id) {
		return nil
	}
	results := os.DirFS(resultsDir)
	saved, _ := fs.Glob(results, "*/"+SavedFolder+"/"+id+"*.json") // an id has no special character
	inFolders, _ := fs.Glob(results, "*/*/"+job.RecordFile)
	seen := map[string]bool{}
	for _, name := range append(saved, inFolders...) {
		file := filepath.Join(resultsDir, filepath.FromSlash(name))
		record, err := ReadRecord(file)
		if err != nil || !strings.HasPrefix(record.Spec.ID, id) || seen[record.Spec.ID] {
			continue
		}
		seen[record.Spec.ID] = true
		if record.Node == nil && (Entry{Record: record}).jobAsRecorded().State.Ended() {
			files = append(files, file)
		}
	}
	return files
}

// ReadRecord reads a fetched record.
func ReadRecord(file string) (*job.Record, error) {
	text, err := textfile.Read(file)
	if err != nil {
		return nil, textfile.Refuse(err, "make the file readable")
	}
	return parse(file, []byte(text))
}

// ReadFile reads a fetched record, and the patch beside it.
func ReadFile(file string) (Entry, error) {
	file, err := filepath.Abs(file)
	if err != nil {
		return Entry{}, err
	}
	e := Entry{Folder: filepath.Dir(file)}
	e.Record, err = ReadRecord(file)
	if err != nil {
		return Entry{}, err
	}
	e.Job = e.jobAsRecorded()
	e.Host = hostOf(e.Folder, e.Job.ID)
	if e.Spec().Stage.Patch() != "" {
		patch := strings.TrimSuffix(file, ".json") + ".patch"
		if filepath.Base(file) == job.RecordFile {
			patch = filepath.Join(e.Folder, job.PatchFile)
		}
		e.Patch, _ = os.ReadFile(patch) // whoever shows it says that it is missing
	}
	return e, nil
}

// hostOf tells from where a folder lies which host it was fetched from, or returns "".
func hostOf(folder, id string) string {
	var task struct {
		Host string `json:"host"`
	}
	if text, err := os.ReadFile(filepath.Join(folder, TaskFile)); err == nil {
		_ = json.Unmarshal(text, &task) // else it names none
	}
	above := ""
	if name := filepath.Base(folder); name == SavedFolder || name == "job-"+id {
		above = filepath.Base(filepath.Dir(folder))
	}
	return cmp.Or(task.Host, above)
}
