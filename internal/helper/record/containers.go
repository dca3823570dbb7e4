//go:build linux

package record

import (
	"fmt"
	"os"
	"strings"
	"syscall"

	"github.com/fleet/fleet/internal/helper/proc"
	"github.com/fleet/fleet/internal/job"
)

// The file "containers" has a line for each of the job's containers that Podman still has, the newest last.

// A Container is one of those.
type Container struct {
	ID string
	// StopSignal is for its first process, which leads Session. That is zero until it has one.
	StopSignal syscall.Signal
	Session    proc.Session
}

// Containers returns what NoteContainers has recorded.
func (f Folder) Containers() (containers []Container) {
	text, _ := f.read("containers")
	for line := range strings.Lines(text) {
		id, rest, _ := strings.Cut(line, " ")
		signal, session, _ := strings.Cut(rest, " ")
		containers = append(containers, Container{id, syscall.Signal(job.Number(signal)), proc.ParseSession(session)})
	}
	return containers
}

// NoteContainers replaces the list.
func (f Folder) NoteContainers(containers []Container) error {
	if len(containers) == 0 {
		return os.RemoveAll(f.file("containers"))
	}
	var text strings.Builder
	for _, c := range containers {
		fmt.Fprintf(&text, "%s %d %s\n", c.ID, int(c.StopSignal), c.Session)
	}
	if err := f.write("new", text.String()); err != nil {
		return err
	}
	return os.Rename(f.file("new"), f.file("containers"))
}
