package view

import (
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/report"
	"github.com/fleet/fleet/internal/starter"
	"github.com/fleet/fleet/remote"
)

// Initialized shows the files of a new project and, if all went well, what to do next.
func (t *Terminal) Initialized(files []starter.File, next []string, dryRun, whole bool) {
	t.report.DryRun = dryRun
	for _, file := range files {
		if file.Kept {
			t.Print("%s %s, which exists", tense(dryRun, "kept", "keep"), file.Path)
		} else {
			t.Print("%s %s", tense(dryRun, "wrote", "write"), file.Path)
		}
	}
	record(t, []hosts.Result[[]starter.File]{{Host: remote.Local, Status: hosts.OK, Value: files}}, report.NewProjectFiles)
	if whole && !dryRun && !t.JSON {
		t.Note("next:")
		for _, step := range next {
			t.Note("  %s", step)
		}
	}
}
