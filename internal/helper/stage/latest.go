//go:build linux

package stage

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"path"

	"github.com/fleet/fleet/internal/atomicfile"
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

// Reuse is Freeze with no upload, if s.Code is the version that the project has frozen last and all its files are as they were.
func Reuse(s job.Stage, outputs []string, isReadOnly bool) error {
	var noted latest
	text, err := os.ReadFile(path.Join(s.ProjectDir, "store", latestFile))
	if err != nil || json.Unmarshal(text, &noted) != nil || noted.Code != s.Code {
		return ErrNotLatest
	}
	copied := path.Join(s.Dir, "reused")
	var manifest workdir.Manifest
	replicate := workdir.Copy
	if isReadOnly {
		replicate = workdir.Link
	}
	err = replicate(versionDir(s), copied)
	if err == nil {
		manifest, err = workdir.Stamp(copied)
	}
	if err != nil || latestOf(s, manifest) != noted {
		_ = os.RemoveAll(copied) // the stage's end tries again
		return ErrNotLatest
	}
	if err := noteCode(s); err != nil {
		return err
	}
	return install(s, copied, manifest, outputs)
}
