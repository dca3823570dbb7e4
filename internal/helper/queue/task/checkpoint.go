//go:build linux

package task

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/spool"
)

// CloseCheckpoint removes the task's checkpoint folder if it is empty, and reports whether it has something in it.
func (a *Attempt) CloseCheckpoint() (isUsed bool) {
	err := syscall.Rmdir(a.checkpoint)
	return errors.Is(err, syscall.ENOTEMPTY) || errors.Is(err, syscall.EEXIST)
}

// Suspend is Gather for an attempt that the next one is to go on from. Its outputs stay where it wrote them.
func (a *Attempt) Suspend() {
	if a.spec.Task.Shared == nil {
		a.keepRest()
	}
}

// resume moves all that the attempt which has yielded wrote to this one's folders.
func (a *Attempt) resume() error {
	if a.yielded == "" {
		return nil
	}
	a.hasResumed = true
	if err := moveOver(a.yielded+restSuffix, a.work); err != nil {
		return err
	}
	if err := moveOver(a.yielded, a.out); err != nil {
		return err
	}
	return moveOver(a.logFile(), a.earlierLogFile(len(a.earlierLogFiles())+1))
}

// handBack undoes resume, or as much as was done of it, for an attempt that has not run.
func (a *Attempt) handBack() error {
	if !a.hasResumed {
		return nil
	}
	if err := moveOver(a.out, a.yielded); err != nil || a.spec.Task.Shared != nil {
		return err
	}
	a.tidy()
	return moveOver(a.work, a.yielded+restSuffix)
}

// moveOver renames source to target. Two folders become one, in which source's files count. A missing source is no error.
func moveOver(source, target string) error {
	from, err := os.Lstat(source)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if to, err := os.Lstat(target); err != nil || !from.IsDir() || !to.IsDir() {
		if err := os.RemoveAll(target); err != nil {
			return err
		}
		return os.Rename(source, target)
	}
	entries, err := os.ReadDir(source)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := moveOver(filepath.Join(source, entry.Name()), filepath.Join(target, entry.Name())); err != nil {
			return err
		}
	}
	return os.Remove(source)
}

// earlierLogFile has output of the attempts that have yielded, until SaveLog has joined it with that of the next.
// On a full disk that fails, so there may come to be several, numbered from 1.
func (a *Attempt) earlierLogFile(number int) string {
	return filepath.Join(a.out, fmt.Sprintf("fleet-earlier-%d.log", number))
}

// earlierLogFiles returns those that there are, oldest first.
func (a *Attempt) earlierLogFiles() (names []string) {
	for {
		name := a.earlierLogFile(len(names) + 1)
		if _, err := os.Lstat(name); err != nil {
			return names
		}
		names = append(names, name)
	}
}

func copyFileTo(to io.Writer, name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(to, file)
	return err
}

// HasCheckpoint reports whether a waiting task has anything in its checkpoint folder, or whether that cannot be told.
func HasCheckpoint(results string, task *job.Task) bool {
	names, err := os.ReadDir(spool.CheckpointDir(results, task))
	return len(names) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist)
}
