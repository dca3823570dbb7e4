package workspace

import (
	"slices"

	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/transfer"
	"github.com/fleet/fleet/internal/tree"
)

// WithoutData returns files less those in the place of a data folder, and any file or link on the way to one.
func WithoutData(files []transfer.File, data job.Data) []transfer.File {
	return slices.DeleteFunc(slices.Clone(files), func(file transfer.File) bool {
		return slices.ContainsFunc(data, func(folder job.DataFolder) bool {
			return tree.Within(file.Path, folder.Name) || !file.Mode.IsDir() && tree.Within(folder.Name, file.Path)
		})
	})
}

// WayTo returns what stands for a folder of the host among the frozen files of a job of that kind: a link for a process,
// and an empty folder for a container to mount on. Only the container sees that mount, so no fetch or removal can enter it.
func WayTo(hostPath, name, kind string) transfer.File {
	if kind == job.KindContainer {
		return transfer.NewFolder(name)
	}
	return transfer.NewLink(name, hostPath)
}

// DataEntries returns the way to each data folder.
func DataEntries(data job.Data, kind string) (entries []transfer.File) {
	for _, folder := range data {
		entries = append(entries, WayTo(folder.Path, folder.Name, kind))
	}
	return entries
}
