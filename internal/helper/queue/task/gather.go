//go:build linux

package task

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/fleet/fleet/internal/helper/runtime/docker"
	"github.com/fleet/fleet/internal/helper/workdir"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/shellglob"
	"github.com/fleet/fleet/internal/spool"
)

// Gather puts the task's outputs with its results, and keeps beside them whatever else it wrote in its copy.
// It may be repeated. It reports false if a copy from a shared folder is not whole, which would replace the user's own file.
func (a *Attempt) Gather() (isWhole bool) {
	_ = os.MkdirAll(a.out, 0o777) // each output tells of that
	if a.spec.Task.Shared != nil {
		return a.gatherShared()
	}
	a.unlinkData()
	a.gatherOwn()
	a.keepRest()
	return true
}

// restSuffix names the folder beside a job's results that has what else it wrote in its copy.
const restSuffix = ".work"

func (a *Attempt) keepRest() {
	rest := a.out + restSuffix
	if a.leaveAsSpare(rest) {
		return
	}
	a.tidy()
	_ = moveOver(a.work, rest) // it is gone if the task left nothing
}

// tidy takes out of the task's copy the files that it has not touched.
func (a *Attempt) tidy() {
	if given, err := workdir.Load(a.code.ManifestFile()); err == nil {
		workdir.Tidy(a.work, given)
	}
}

func (a *Attempt) gatherOwn() {
	dir, err := filepath.EvalSymlinks(a.startDir())
	if err != nil {
		return
	}
	var plain []string
	// What a link leads to may be other tasks' too, so it is copied; and first, as it may be another output.
	for _, name := range shellglob.Expand(dir, string(a.spec.Task.Outputs)) {
		source := filepath.Join(dir, name)
		if resolved, _ := filepath.EvalSymlinks(source); resolved == source { // one that fails is copied, and fails there
			plain = append(plain, name)
		} else {
			a.noteIfLeft(name, a.copyOutput(source, name, keepLinks))
		}
	}
	for _, name := range plain {
		a.noteIfLeft(name, a.moveOutput(filepath.Join(dir, name), name))
	}
}

func (a *Attempt) gatherShared() (isWhole bool) {
	dir, err := filepath.EvalSymlinks(a.startDir())
	if err != nil {
		return true
	}
	_ = os.WriteFile(filepath.Join(a.out, spool.SharedFolderNote), []byte(dir+"\n"), 0o666) // the other tasks tell it too
	isWhole = true
	for _, name := range shellglob.Expand(dir, string(a.spec.Task.Outputs)) {
		// Links in a shared folder may lead to what does not come home.
		err := a.copyOutput(filepath.Join(dir, name), name, followLinks)
		a.noteIfLeft(name, err)
		isWhole = isWhole && err == nil
	}
	return isWhole
}

func (a *Attempt) noteIfLeft(name string, err error) {
	if err != nil {
		a.Note("the output %s could not be gathered, and stays on the host: %v", name, err)
	}
}

func (a *Attempt) moveOutput(source, name string) error {
	if _, err := os.Lstat(source); errors.Is(err, fs.ErrNotExist) {
		return nil // it went with a folder that is an output too
	}
	target := filepath.Join(a.out, name)
	_, err := os.Lstat(target)
	if errors.Is(err, fs.ErrNotExist) && os.MkdirAll(filepath.Dir(target), 0o777) == nil && os.Rename(source, target) == nil {
		return nil
	}
	return a.copyOutput(source, name, keepLinks)
}

// A linkRule says what becomes of the links inside a folder that is copied.
type linkRule bool

const (
	keepLinks   linkRule = false
	followLinks linkRule = true // but for those that lead nowhere, or round in a circle
)

func (a *Attempt) copyOutput(source, name string, rule linkRule) error {
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	return merge(source, filepath.Join(a.out, name), info, rule, nil)
}

// merge copies source, which info describes, to target. It leaves the files that are there already.
func merge(source, target string, info fs.FileInfo, rule linkRule, above []fs.FileInfo) error {
	if !info.IsDir() {
		if _, err := os.Lstat(target); err == nil {
			return nil
		}
		return place(source, target, info)
	}
	if existing, err := os.Lstat(target); err == nil && !existing.IsDir() {
		return &fs.PathError{Op: "copy to", Path: target, Err: fs.ErrExist}
	}
	if err := os.MkdirAll(target, info.Mode().Perm()|0o700); err != nil {
		return err
	}
	entries, failed := os.ReadDir(source)
	above = append(above, info)
	for _, entry := range entries {
		child := filepath.Join(source, entry.Name())
		info, err := describe(child, rule, above)
		if err == nil {
			err = merge(child, filepath.Join(target, entry.Name()), info, rule, above)
		}
		if failed == nil {
			failed = err
		}
	}
	return failed
}

func describe(name string, rule linkRule, above []fs.FileInfo) (fs.FileInfo, error) {
	if rule == followLinks {
		info, err := os.Stat(name)
		if err == nil && !slices.ContainsFunc(above, func(folder fs.FileInfo) bool { return os.SameFile(folder, info) }) {
			return info, nil
		}
	}
	return os.Lstat(name)
}

// place replaces target, in one step, by a copy of a file or a link. It passes over special files.
func place(source, target string, info fs.FileInfo) error {
	if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
		return err
	}
	draft := filepath.Join(filepath.Dir(target), ".fleet-"+job.NewID())
	var err error
	switch {
	case info.Mode().IsRegular():
		err = workdir.CopyFile(source, draft)
	case info.Mode().Type() == fs.ModeSymlink:
		err = workdir.CopyLink(source, draft)
	default:
		return nil
	}
	if err == nil {
		err = os.Rename(draft, target)
	}
	if err != nil {
		_ = os.Remove(draft) // it may not have been made
	}
	return err
}

// TakeBackFiles gives the login the files that a container has written as another user.
func (a *Attempt) TakeBackFiles(ctx context.Context, dirs hostdir.Dirs) {
	if !workdir.HasForeignFile(a.out) && !workdir.HasForeignFile(a.work) && !workdir.HasForeignFile(a.checkpoint) {
		return
	}
	container, err := (&docker.Container{Dirs: dirs, Spec: a.spec}).Details(ctx)
	if err != nil {
		return
	}
	_ = os.MkdirAll(a.checkpoint, 0o777) // or Docker would, as root
	ctx, cancel := context.WithTimeout(ctx, time.Hour)
	defer cancel()
	chown := exec.CommandContext(ctx, "docker", "run", "--rm", "--network", "none", "--user", "0", "-e", "NVIDIA_VISIBLE_DEVICES=void",
		"-v", a.out+":/fleet/out", "-v", a.work+":/fleet/work", "-v", a.checkpoint+":"+job.CheckpointInside,
		"--entrypoint", "chown", container.Image, "-hR", a.code.User, "/fleet")
	_ = chown.Run() // the image may have no chown; a fetch then tells what it cannot read
}
