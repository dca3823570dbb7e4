//go:build linux

package task

import (
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/fleet/fleet/internal/helper/queue/store"
	"github.com/fleet/fleet/internal/job"
)

func TestWhatAYieldedAttemptWroteOutlastsAStartThatFailsAndAFullDisk(t *testing.T) {
	dir := t.TempDir()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	write := func(folder, name, text string) {
		t.Helper()
		must(os.MkdirAll(filepath.Dir(filepath.Join(folder, name)), 0o777))
		must(os.WriteFile(filepath.Join(folder, name), []byte(text), 0o666))
	}
	code := store.Code{Frozen: filepath.Join(dir, "files")}
	write(code.Frozen, "src/config", "given ")
	prepare := func(id, continues string) *Attempt {
		t.Helper()
		spec := job.Spec{ID: id, Task: &job.Task{Folder: "t", Outputs: "'src'", Continues: continues}}
		a := NewAttempt(spec, code, filepath.Join(dir, id), filepath.Join(dir, "spares"), filepath.Join(dir, "results"))
		must(a.Prepare(false))
		return a
	}
	printing := func(text string) func(io.Writer) error {
		return func(to io.Writer) error {
			_, err := io.WriteString(to, text)
			return err
		}
	}

	first := prepare("first", "")
	write(first.work, "src/config", "edited ")
	write(first.work, "src/model", "old ")
	write(first.out, "steps", "kept ")
	first.SaveLog(printing("one "), "")
	first.Suspend()

	prepare("second", "first").Discard()

	onFullDisk := prepare("full", "first")
	write(dir, "spare", "two ")
	onFullDisk.SaveLog(func(io.Writer) error { return syscall.ENOSPC }, filepath.Join(dir, "spare"))
	onFullDisk.Suspend()

	third := prepare("third", "full")
	write(third.work, "src/model", "new ")
	third.SaveLog(printing("three"), "")
	third.SaveLog(printing("three"), "") // as after the death of its runner
	third.Gather()
	var got string
	for _, name := range []string{"src/config", "src/model", "steps", "fleet.log"} {
		text, err := os.ReadFile(filepath.Join(third.out, name))
		must(err)
		got += string(text)
	}
	if want := "edited new kept one two three"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
