package view

import (
	"path/filepath"

	"github.com/fleet/fleet/fleet"
	"github.com/fleet/fleet/internal/starter"
	"github.com/fleet/fleet/remote"
)

// Initialised shows the files of a new project and, if all went well, what to do next.
func (t *Terminal) Initialised(files []starter.File, next []string, dryRun, whole bool) {
	type fileJSON struct {
		Path    string `json:"path"`
		Written bool   `json:"written"`
	}
	type filesJSON struct {
		Files []fileJSON `json:"files"`
	}
	t.document.DryRun = dryRun
	listed := filesJSON{Files: []fileJSON{}}
	for _, file := range files {
		listed.Files = append(listed.Files, fileJSON{filepath.ToSlash(file.Path), !file.Kept})
		if file.Kept {
			t.Print("%s %s, which exists", tense(dryRun, "kept", "keep"), file.Path)
		} else {
			t.Print("%s %s", tense(dryRun, "wrote", "write"), file.Path)
		}
	}
	record(t, []fleet.Result[filesJSON]{{Host: remote.Local, Status: fleet.OK, Value: listed}}, func(f filesJSON) filesJSON { return f })
	if whole && !dryRun && !t.JSON {
		t.Note("next:")
		for _, step := range next {
			t.Note("  %s", step)
		}
	}
}
