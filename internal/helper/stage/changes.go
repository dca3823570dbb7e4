//go:build linux

package stage

import (
	"errors"
	"os"
	"path"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/helper/workdir"
	"github.com/fleet/fleet/internal/job"
)

// change turns files, which is a copy of the version changes.From, into s.Code, and keeps that version as the latest.
// It makes the version in draft, and returns the new manifest of files.
func change(s job.Stage, changes protocol.Changes, files, draft string) (workdir.Manifest, error) {
	before := s
	before.Code = changes.From
	if err := workdir.Link(before.VersionDir(), draft); err != nil {
		return workdir.Manifest{}, err
	}
	for _, dir := range []string{draft, files} {
		if err := apply(changes, dir); err != nil {
			return workdir.Manifest{}, err
		}
	}
	if err := updateStore(s, changes.Files, draft); err != nil {
		return workdir.Manifest{}, err
	}
	manifest, err := workdir.Stamp(files)
	if err != nil {
		return manifest, err
	}
	if err := noteCode(s); err != nil {
		return manifest, err
	}
	if err := addVersion(s, draft); err != nil {
		return manifest, err
	}
	_ = noteLatest(s, manifest) // it only saves time
	return manifest, nil
}

// apply writes into no file that is there, which may be a hard link, and follows no link out of dir.
func apply(changes protocol.Changes, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range changes.Removed {
		if err := root.RemoveAll(name); err != nil {
			return err
		}
	}
	for _, name := range changes.Folders {
		if err := errors.Join(root.Mkdir(name, 0o700), root.Chmod(name, 0o755)); err != nil {
			return err
		}
	}
	for _, file := range changes.Files {
		if err := writeNew(root, file); err != nil {
			return err
		}
	}
	return nil
}

func writeNew(root *os.Root, file protocol.NewFile) error {
	target, err := root.OpenFile(string(file.Path), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = target.Write(file.Content)
	if err := errors.Join(err, target.Chmod(file.Mode.Perm()), target.Close()); err != nil {
		return err
	}
	return root.Chtimes(string(file.Path), time.Time{}, file.Modified)
}

// updateStore does what an upload of these files, which lie in dir, would have done. An older version that
// stayed in the store could come back with its old time, and make would take what a later one has built for current.
func updateStore(s job.Stage, files []protocol.NewFile, dir string) error {
	store := path.Join(s.ProjectDir, "store", "files")
	pathHash := func(storeName string) string {
		hash, _, _ := strings.Cut(storeName, "-")
		return hash
	}
	isChanged := map[string]bool{}
	for _, file := range files {
		isChanged[pathHash(file.StoreName)] = true
	}
	entries, err := os.ReadDir(store)
	for _, entry := range entries {
		if isChanged[pathHash(entry.Name())] {
			_ = os.Remove(path.Join(store, entry.Name())) // another launch may have
		}
	}
	for _, file := range files {
		_ = os.Link(path.Join(dir, string(file.Path)), path.Join(store, path.Base(file.StoreName))) // the store only saves time
	}
	return err
}
