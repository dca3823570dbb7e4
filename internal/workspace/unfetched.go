package workspace

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/mirror"
	"github.com/fleet/fleet/internal/transfer"
)

// Copies are the local places where a project's results may be.
type Copies struct {
	Mirrors []*mirror.Folder
	// Batches is the folder in which each batch has one of its own name.
	Batches string
}

// batchPrefix begins the name of a batch's lasting folder.
const batchPrefix = "batch-"

const spaceOnHost = "~"

// TaskFolder returns the name that a task's local folder has on a host. It has no space, so that $FLEET_OUT needs no quotes.
func TaskFolder(local string) string { return strings.ReplaceAll(local, " ", spaceOnHost) }

// IsTaskFolder reports whether a folder of a host is the one for a batch task's results, its log among them.
func IsTaskFolder(folder string) bool {
	batch := path.Dir(folder)
	return strings.HasPrefix(path.Base(batch), batchPrefix) && path.Base(path.Dir(batch)) == "outputs"
}

// lacking returns the local names of a described folder's files whose content is in none of the mirrors.
func (c Copies) lacking(from *folder) (names []string) {
	for _, file := range from.files {
		isCurrent := func(m *mirror.Folder) bool { return m.Compare(file) == mirror.Current }
		if !slices.ContainsFunc(c.Mirrors, isCurrent) {
			names = append(names, file.Name)
		}
	}
	slices.Sort(names)
	return names
}

// localBatches returns the folders in dir, by the name that a batch of theirs has on a host.
func localBatches(dir string) map[string]string {
	folders, _ := os.ReadDir(dir) // what cannot be read holds no copy
	batches := map[string]string{}
	for _, folder := range folders {
		batches[batchPrefix+job.Slug(folder.Name())] = filepath.Join(dir, folder.Name())
	}
	return batches
}

// cameWithBatch reports whether a batch has brought home BATCH/TASK.JOB/NAME. It does so once
// the task has ended, so size and time are enough to tell.
func cameWithBatch(entry transfer.Entry, batches map[string]string) bool {
	parts := strings.SplitN(entry.Path, "/", 3)
	if len(parts) < 3 || batches[parts[0]] == "" {
		return false
	}
	home, run, name := batches[parts[0]], parts[1], filepath.FromSlash(parts[2])
	var copies []string
	for _, run := range []string{run, strings.ReplaceAll(run, spaceOnHost, " ")} {
		latest := filepath.Join(home, strings.TrimSuffix(run, path.Ext(run)), name)
		copies = append(copies, latest, filepath.Join(home, ".fleet", "earlier", run, name))
	}
	return slices.ContainsFunc(copies, func(local string) bool {
		info, err := os.Lstat(local)
		return err == nil && info.Size() == entry.Size && info.ModTime().Equal(entry.ModTime)
	})
}
