//go:build linux

package stage

import (
	"encoding/json"
	"os"
	"path"

	"github.com/fleet/fleet/internal/helper/workdir"
	"github.com/fleet/fleet/internal/job"
)

// sourceFile tells where the code of a deploy came from.
const sourceFile = "source"

type source struct {
	Version int       `json:"version"`
	Stage   job.Stage `json:"stage"`
}

// NoteSource keeps with the frozen files what the records of their jobs are to say of them.
func NoteSource(s job.Stage, patch string) error {
	text, err := json.Marshal(source{Version: 1, Stage: s})
	if err != nil {
		return err
	}
	if s.Patch() != "" {
		if err := writeIn(s.DeployDir, path.Base(s.Patch()), patch); err != nil {
			return err
		}
	}
	return writeIn(s.DeployDir, sourceFile, string(text)+"\n")
}

// Of returns the stage that has left these frozen files, or nil if an earlier fleet has.
func Of(frozenDir string) *job.Stage {
	var noted source
	text, err := os.ReadFile(path.Join(path.Dir(frozenDir), sourceFile))
	if err != nil || json.Unmarshal(text, &noted) != nil {
		return nil
	}
	return &noted.Stage
}

// Restore fills a stage with the version s.Code that the project keeps, as if it had been uploaded.
func Restore(s job.Stage) error {
	return workdir.Link(s.VersionDir(), path.Join(s.Dir, "copied"))
}
