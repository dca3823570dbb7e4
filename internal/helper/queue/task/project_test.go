//go:build linux

package task

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/fleet/fleet/internal/helper/queue/store"
	"github.com/fleet/fleet/internal/job"
)

func TestATaskOnEarlierCodeGathersNothingOfThatCodesData(t *testing.T) {
	dir, dataSet := t.TempDir(), t.TempDir()
	code := store.Code{Frozen: filepath.Join(dir, "files")}
	then := job.Data{{Name: "data", Path: dataSet}}
	spec := job.Spec{ID: "a", Task: &job.Task{Folder: "t", Outputs: "*"}, Data: job.Data{{Name: "renamed", Path: dataSet}}}
	err := errors.Join(
		os.WriteFile(filepath.Join(dataSet, "pixels"), nil, 0o600),
		os.Mkdir(code.Frozen, 0o700), os.Symlink(dataSet, filepath.Join(code.Frozen, "data")), code.NoteData(then),
	)
	a := NewAttempt(spec, code, filepath.Join(dir, "work"), filepath.Join(dir, "spares"), filepath.Join(dir, "results"))
	if err := errors.Join(err, a.Prepare(false)); err != nil {
		t.Fatal(err)
	}
	if got := a.Spec().Data; !slices.Equal(got, then) {
		t.Errorf("its record has %v, want %v", got, then)
	}
	a.Gather()
	if gathered, err := os.ReadDir(a.out); err != nil || len(gathered) > 0 {
		t.Errorf("gathered %v: %v", gathered, err)
	}
}
