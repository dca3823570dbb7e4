package workspace

import (
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/transfer"
)

// wayTo returns what stands for a folder of the host among the frozen files of a job of that kind: a link for a process,
// and an empty folder for a container to mount on. Only the container sees that mount, so no fetch or removal can enter it.
func wayTo(hostPath, name, kind string) transfer.File {
	if kind == job.KindContainer {
		return transfer.NewFolder(name)
	}
	return transfer.NewLink(name, hostPath)
}

// DataEntries returns the way to each data folder.
func DataEntries(data job.Data, kind string) (entries []transfer.File) {
	for _, folder := range data {
		entries = append(entries, wayTo(folder.Path, folder.Name, kind))
	}
	return entries
}
