//go:build linux

package stage

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"path"

	"github.com/fleet/fleet/internal/atomicfile"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/helper/workdir"
	"github.com/fleet/fleet/internal/job"
)

const (
	latestFile    = "latest"
	latestVersion = 1
)

// latest tells which version of the code a project has frozen last. Only that one is reused, since the files of an
// older one have older times, by which make would take what a later version has built for current.
type latest struct {
	Version int    `json:"version"`
	Code    string `json:"code"`
	// Dir is the project's folder, to which links among the files may lead.
	Dir string `json:"dir"`
	// Files is the digest of their manifest. A purge of the disk, or its owner, may have removed or changed some.
	Files string `json:"files"`
}

func latestOf(s job.Stage, manifest workdir.Manifest) latest {
	return latest{Version: latestVersion, Code: s.Code, Dir: s.ProjectDir, Files: manifest.Digest()}
}

func noteLatest(s job.Stage, manifest workdir.Manifest) error {
	return atomicfile.Write(path.Join(s.ProjectDir, "store", latestFile), 0o600, func(w io.Writer) error {
		return json.NewEncoder(w).Encode(latestOf(s, manifest))
	})
}

// ErrNotLatest says that the files have to be uploaded. The stage is as it was.
var ErrNotLatest = errors.New("that is not the project's latest code")

// Reuse is Freeze with no upload. It takes the version that the project has frozen last, if all its files are as they were,
// and if that is either s.Code or the one that changes begin from.
func Reuse(s job.Stage, outputs []string, changes protocol.Changes, isReadOnly bool) error {
	var noted latest
	text, err := os.ReadFile(path.Join(s.ProjectDir, "store", latestFile))
	if err != nil || json.Unmarshal(text, &noted) != nil {
		return ErrNotLatest
	}
	if noted.Code != s.Code && noted.Code != changes.From {
		return ErrNotLatest
	}
	work := path.Join(s.Dir, "reused")
	files := path.Join(work, "files")
	manifest, err := copyLatest(s, noted, files, isReadOnly)
	if err == nil && noted.Code != s.Code {
		manifest, err = change(s, changes, files, path.Join(work, "version"))
	}
	if err != nil {
		_ = os.RemoveAll(work) // the stage's end tries again
		return ErrNotLatest    // the upload tells what is wrong with the disk, if anything is
	}
	if err := noteCode(s); err != nil {
		return err
	}
	return install(s, files, manifest, outputs)
}

func copyLatest(s job.Stage, noted latest, to string, isReadOnly bool) (workdir.Manifest, error) {
	s.Code = noted.Code
	replicate := workdir.Copy
	if isReadOnly {
		replicate = workdir.Link
	}
	if err := replicate(s.VersionDir(), to); err != nil {
		return workdir.Manifest{}, err
	}
	manifest, err := workdir.Stamp(to)
	if err == nil && latestOf(s, manifest) != noted {
		err = ErrNotLatest
	}
	return manifest, err
}
