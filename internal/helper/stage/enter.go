//go:build linux

package stage

import (
	"errors"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/fleet/fleet/internal/helper/flock"
	"github.com/fleet/fleet/internal/helper/workdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/lists"
)

// ErrEnded says that an upload is no longer there.
var ErrEnded = errors.New("the host stopped waiting for this client, and removed the upload")

// lockTimeout is for locks that others hold only for a moment.
const lockTimeout = time.Minute

// Enter delays the end of a stage until leave is called.
func Enter(s job.Stage) (leave func(), err error) {
	stageLock, err := flock.Open(path.Join(s.Dir, "lock"), os.O_RDWR, flock.Shared, 0)
	if err != nil {
		return nil, ErrEnded
	}
	projectLock, err := flock.Open(path.Join(s.ProjectDir, "lock"), os.O_RDWR|os.O_CREATE, flock.Shared, 0)
	leave = func() {
		stageLock.Close()
		projectLock.Close()
	}
	if err != nil || !flock.IsAt(stageLock, stageLock.Name()) {
		leave()
		return nil, ErrEnded
	}
	return leave, nil
}

// Use makes a stage's frozen files, and image unless it is "", outlast the stage. The files stay whole until user,
// which is a job's id, is released. Until leave is called, neither the stage's end nor clean can come between.
func Use(s job.Stage, user, image string) (leave func(), err error) {
	leaveStage, err := Enter(s)
	if err != nil {
		return nil, err
	}
	used, err := flock.Open(path.Join(s.DeployDir, "used"), os.O_RDWR|os.O_CREATE, flock.Shared, lockTimeout)
	leave = func() {
		used.Close()
		leaveStage()
	}
	if err == nil {
		err = writeIn(usersDir(s), user, "")
	}
	if err == nil {
		err = KeepImage(s, image)
	}
	if err != nil {
		leave()
		return nil, err
	}
	return leave, nil
}

// KeepImage keeps an image from being pruned, until the stage's ImageSlot gets another.
func KeepImage(s job.Stage, image string) error {
	if image == "" || s.ImageSlot == "" {
		return nil
	}
	return writeIn(path.Join(s.ProjectDir, "images"), s.ImageSlot, image+"\n")
}

// Keep is Use for what is never released: the files stay whole until clean.
func Keep(s job.Stage, image string) error {
	leave, err := Use(s, "kept", image)
	if err == nil {
		leave()
	}
	return err
}

// Release says that a job has ended, or did not start. Once all have and the stage has ended, the frozen files that
// no job has touched are removed: the project keeps one copy of each version. What stays by a failure goes with clean.
func Release(s job.Stage, user string) {
	if os.Remove(path.Join(usersDir(s), user)) == nil && !exists(s.Dir) {
		tidyIfUnused(s)
	}
}

// IsUsedBy reports whether user has yet to be released.
func IsUsedBy(s job.Stage, user string) bool { return exists(path.Join(usersDir(s), user)) }

// usersDir has a file for each user. Unlike a lock, that outlasts a supervisor which is killed under its job.
func usersDir(s job.Stage) string { return path.Join(s.DeployDir, "users") }

func tidyIfUnused(s job.Stage) {
	// This fails while there are users, and for all callers but one.
	if syscall.Rmdir(usersDir(s)) != nil {
		return
	}
	// Clean holds this lock while it removes deploys.
	lock, err := flock.Open(path.Join(s.ProjectDir, tidyLock), os.O_RDWR, flock.Shared, lockTimeout)
	if err != nil {
		return
	}
	defer lock.Close()
	given, err := workdir.Load(s.Manifest())
	if err != nil {
		return
	}
	// A job may have linked one result to another by a whole path that leads through these.
	isWayToOutputs := func(file workdir.File) bool {
		return strings.HasPrefix(string(file.Target), path.Join(s.ProjectDir, "outputs")+"/")
	}
	ways := lists.Filter(given.Files, isWayToOutputs)
	given.Files = slices.DeleteFunc(given.Files, isWayToOutputs)
	left := workdir.Tidy(s.FrozenDir(), given)
	left.Files = append(left.Files, ways...)
	_ = left.Save(s.Manifest()) // the longer one is as true
}

const tidyLock = "tidying"

// writeIn writes a small private file, and makes its folder if need be.
func writeIn(dir, name, text string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(path.Join(dir, name), []byte(text), 0o600)
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return !errors.Is(err, os.ErrNotExist)
}
