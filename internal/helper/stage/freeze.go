//go:build linux

package stage

import (
	"errors"
	"io/fs"
	"os"
	"path"

	"github.com/fleet/fleet/internal/helper/workdir"
	"github.com/fleet/fleet/internal/job"
)

// Freeze moves the uploaded files to where jobs mount them, keeps them as the version s.Code, and makes the lasting folders.
// The uploads are hard links into the store: those in "linked" stay so, and those in "copied" may be written to.
func Freeze(s job.Stage, outputs []string) error {
	linked := path.Join(s.Dir, "linked")
	copied := path.Join(s.Dir, "copied")
	if err := keepVersion(s, linked, copied); err != nil {
		return err
	}
	if err := workdir.Copy(copied, linked); err != nil {
		return err
	}
	manifest, err := workdir.Stamp(linked)
	if err != nil {
		return err
	}
	if err := install(s, linked, manifest, outputs); err != nil {
		return err
	}
	_ = noteLatest(s, manifest)              // it only saves time
	go func() { _ = os.RemoveAll(copied) }() // so that the end of the stage has less to wait for
	return nil
}

// install makes a folder of the stage its frozen files.
func install(s job.Stage, folder string, manifest workdir.Manifest, outputs []string) error {
	if err := manifest.Save(s.Manifest()); err != nil {
		return err
	}
	if err := os.Chmod(folder, 0o755); err != nil {
		return err
	}
	if err := os.Rename(folder, s.FrozenDir()); err != nil {
		return err
	}
	for _, output := range outputs {
		if err := makeOpenFolder(output); err != nil {
			return err
		}
	}
	return nil
}

// noteCode keeps clean from removing the version while the deploy is there.
func noteCode(s job.Stage) error { return writeIn(s.DeployDir, "code", s.Code+"\n") }

// keepVersion takes no room for the files that the store or another version has too.
func keepVersion(s job.Stage, parts ...string) error {
	if err := noteCode(s); err != nil {
		return err
	}
	if exists(s.VersionDir()) {
		return nil
	}
	draft := path.Join(s.Dir, "version")
	for _, part := range parts {
		if err := workdir.Link(part, draft); err != nil {
			return err
		}
	}
	return addVersion(s, draft)
}

// addVersion makes draft the version s.Code, unless the project has that.
func addVersion(s job.Stage, draft string) error {
	version := s.VersionDir()
	if err := os.MkdirAll(path.Dir(version), 0o700); err != nil {
		return err
	}
	if err := os.Rename(draft, version); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// makeOpenFolder is for containers, which run as any user. The folders above keep other logins out.
func makeOpenFolder(name string) error {
	if exists(name) { // it may be a file that a job wrote
		return nil
	}
	if err := makeOpenFolder(path.Dir(name)); err != nil {
		return err
	}
	err := os.Mkdir(name, 0o777)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return os.Chmod(name, 0o777)
}
