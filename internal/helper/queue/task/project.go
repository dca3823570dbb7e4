//go:build linux

package task

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/fleet/fleet/internal/helper/environment"
	"github.com/fleet/fleet/internal/job"
)

// environment returns the task's, as this host has made it for the task's code. That may be older than the task's Spec.
func (a *Attempt) environment() *job.Environment {
	made := environment.OfDeploy(filepath.Dir(a.code.Frozen))
	if made == nil {
		return a.spec.Environment
	}
	if a.spec.Environment != nil {
		made.Load = a.spec.Environment.Load
	}
	return made.StartingIn(string(a.spec.Task.Workdir))
}

// unlinkData takes the links to data folders out of the task's copy, so that no pattern of its outputs leads into one.
func (a *Attempt) unlinkData() {
	for _, folder := range a.spec.Data {
		link := filepath.Join(a.work, folder.Name)
		if info, err := os.Lstat(link); err == nil && info.Mode().Type() == fs.ModeSymlink {
			_ = os.Remove(link) // a copy that cannot be written to has no outputs to move either
		}
	}
}
