//go:build linux

package task

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/fleet/fleet/internal/job"
)

// restoreInputs gives a retry in a shared folder the files that an earlier attempt has used up.
func (a *Attempt) restoreInputs(shared *job.SharedFolder) error {
	for _, name := range shared.Inputs {
		if err := a.restore(name, isChanged); err != nil {
			return err
		}
	}
	// Other tasks may have added to these.
	for _, name := range shared.CommonInputs {
		if err := a.restore(name, func(_, _ fs.FileInfo) bool { return false }); err != nil {
			return err
		}
	}
	return nil
}

func isChanged(original, now fs.FileInfo) bool {
	return now.Mode().IsRegular() && (now.Size() != original.Size() || !now.ModTime().Equal(original.ModTime()))
}

// restore copies the files at or below name that are missing, or that isSpoilt picks.
func (a *Attempt) restore(name string, isSpoilt func(original, now fs.FileInfo) bool) error {
	originals := a.code.InputsDir()
	return filepath.WalkDir(filepath.Join(originals, name), func(source string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil // it was not sent, or the batch had no retries then
		}
		if err != nil {
			return err
		}
		target := filepath.Join(a.work, source[len(originals):])
		original, err := entry.Info()
		if err != nil {
			return err
		}
		now, err := os.Lstat(target)
		switch {
		case err == nil && (entry.IsDir() || !isSpoilt(original, now)):
			return nil
		case entry.IsDir():
			return os.MkdirAll(target, original.Mode().Perm())
		}
		return place(source, target, original)
	})
}
