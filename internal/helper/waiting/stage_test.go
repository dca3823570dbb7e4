//go:build linux

package waiting

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"testing"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/helper/stage"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

func TestAJobThatCannotBeEnlistedKeepsNoFiles(t *testing.T) {
	remote := t.TempDir()
	dirs := hostdir.Dirs{Remote: remote, Host: path.Join(remote, "v1")}
	held, err := stage.Create(dirs, "alice/project", "a")
	if err != nil {
		t.Fatal(err)
	}
	held.ImageSlot = "no/such/folder"
	if err := os.MkdirAll(held.DeployDir, 0o700); err != nil {
		t.Fatal(err)
	}
	spec := job.Spec{ID: "b", Stage: &held.Stage, Container: &job.Container{Image: "image"}}
	if _, err := Enlist(dirs, spec, gpuprobe.Options{}); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("got %v", err)
	}
	images, _ := os.ReadDir(path.Join(held.ProjectDir, "images"))
	if stage.IsUsedBy(held.Stage, spec.ID) || len(images) > 0 {
		t.Errorf("the job still keeps its files, or the images %v", images)
	}
}
