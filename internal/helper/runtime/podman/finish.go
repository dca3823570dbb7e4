//go:build linux

package podman

import (
	"context"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/fleet/fleet/internal/container"
	"github.com/fleet/fleet/internal/helper/record"
	"github.com/fleet/fleet/internal/helper/workdir"
	"github.com/fleet/fleet/internal/job"
)

const (
	pollInterval = 50 * time.Millisecond
	// diffTimeout is how long the cards may wait for the look at what a container has written.
	diffTimeout = 20 * time.Second
)

// Finish leaves the container for clean, as Docker's is left. A login can have only 2048, so a task's goes unless it holds files.
func (e *engine) Finish(ctx context.Context) {
	c, err := e.container()
	hasRun := e.folder.Session().Leader() != 0
	if err != nil || !hasRun && e.current.ID == "" { // then the newest is an earlier attempt's
		return
	}
	e.current = record.Container{}
	// The kernel ends all of a container's processes with the first. One that is stuck in the driver still has its card.
	for c.Session.IsLive() {
		if c.Session.LeaderRuns() {
			_ = syscall.Kill(c.Session.Leader(), syscall.SIGKILL) // it may just have ended
		}
		time.Sleep(pollInterval)
	}
	if hasRun {
		e.takeBackFiles(ctx)
	}
	if hasRun && (e.spec.Task == nil || e.mayHoldFiles(ctx, c.ID)) {
		_, _ = call(ctx, "stop", "--time=0", c.ID) // Podman gives one a new process if its first was killed before the start
		return
	}
	if _, err := call(ctx, "rm", "--force", "--ignore", "--volumes", c.ID); err == nil {
		others := slices.DeleteFunc(e.folder.Containers(), func(other record.Container) bool { return other.ID == c.ID })
		_ = e.folder.NoteContainers(others) // clean takes no harm from one that has gone
	}
}

// mayHoldFiles reports whether the job may have written something outside its mounts that is worth keeping.
func (e *engine) mayHoldFiles(ctx context.Context, id string) bool {
	ctx, cancel := context.WithTimeout(ctx, diffTimeout)
	defer cancel()
	diff, err := call(ctx, "container", "diff", id)
	madeByPodman := []string{path.Clean(string(e.spec.Dir))}
	for _, volume := range e.spec.Container.Mounts() {
		madeByPodman = append(madeByPodman, volume.Target)
	}
	return err != nil || len(container.WorthKeeping(diff, madeByPodman)) > 0
}

// takeBackFiles gives the login what the container has written to the job's own folders as a user other than its root.
// That user may have to write again to a folder which jobs share, or which a run's next attempt gets as it is.
func (e *engine) takeBackFiles(ctx context.Context) {
	if e.spec.MayStartLater() && e.spec.Task == nil {
		return
	}
	var folders []string
	for _, volume := range e.spec.Container.Mounts() {
		isOwn := slices.Contains([]string{job.WorkInside, job.OutInside, job.CheckpointInside}, volume.Target)
		if isOwn && strings.HasPrefix(volume.Source, e.dirs.Host+"/") && workdir.HasForeignFile(volume.Source) {
			folders = append(folders, volume.Source)
		}
	}
	if len(folders) > 0 {
		_, _ = call(ctx, append([]string{"unshare", "chown", "-hR", "0:0", "--"}, folders...)...) // a fetch has its own way to them
	}
}
