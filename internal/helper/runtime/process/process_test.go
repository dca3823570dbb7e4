//go:build linux

package process_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fleet/fleet/internal/helper/joblog"
	"github.com/fleet/fleet/internal/helper/proc"
	"github.com/fleet/fleet/internal/helper/runtime"
	"github.com/fleet/fleet/internal/helper/runtime/process"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/test/runtimetest"
)

func newDirs(t *testing.T) hostdir.Dirs {
	return hostdir.Dirs{Login: "ann", Shared: t.TempDir(), Host: t.TempDir()}
}

func TestSuite(t *testing.T) {
	runtimetest.Run(t, runtimetest.Subject{Dirs: newDirs(t), Card: "GPU-1", Complete: func(spec job.Spec) job.Spec {
		spec.Runtime = job.RuntimeProcess
		return spec
	}})
}

type noClaim struct{}

func (noClaim) TieTo(proc.Session) error { return nil }

// run returns a job's exit code and its two streams.
func run(t *testing.T, spec job.Spec) (code int, stdout, stderr string) {
	t.Helper()
	dirs := newDirs(t)
	spec.ID, spec.Dir = job.NewID(), job.Text(t.TempDir())
	rt := process.New(dirs, spec)
	if _, err := rt.Start(t.Context(), noClaim{}); err != nil {
		t.Fatal(err)
	}
	exit, err := rt.Wait(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	var out, errs strings.Builder
	if err := joblog.Copy(t.Context(), dirs.Job(spec.ID), &out, &errs, func() bool { return false }); err != nil {
		t.Fatal(err)
	}
	return exit.Code, out.String(), errs.String()
}

func TestMuchTextAndAnyBytesArrive(t *testing.T) {
	spec := job.Spec{Command: job.Words{": " + strings.Repeat("x", 1<<20) + `; printf '%s' "$ODD"; printenv V99 | wc -c >&2`}}
	for n := range 100 {
		spec.Env = append(spec.Env, fmt.Sprintf("V%d=%s", n, strings.Repeat("v", 1500)))
	}
	spec.Env = append(spec.Env, "ODD=caf\xe9")
	if code, stdout, stderr := run(t, spec); code != 0 || stdout != "caf\xe9" || stderr != "1501\n" {
		t.Errorf("exit code %d, stdout %q, stderr %q", code, stdout, stderr)
	}
}

func TestAYieldCountsAndHasItsGraceThoughItsMarkIsEmpty(t *testing.T) {
	dirs, dir := newDirs(t), t.TempDir()
	const saver = `trap 'sleep 0.5; echo >saved; exit' TERM; echo >up; while :; do sleep 0.1; done`
	spec := job.Spec{ID: job.NewID(), Dir: job.Text(dir), Command: job.Words{"sh -c " + sh.Quote(saver) + "; true"}}
	rt := process.New(dirs, spec)
	if _, err := rt.Start(t.Context(), noClaim{}); err != nil {
		t.Fatal(err)
	}
	exists := func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	}
	for !exists("up") {
		time.Sleep(10 * time.Millisecond)
	}
	// As on a full disk, nothing that is written to the mark can be read from it.
	if err := os.Symlink(os.DevNull, filepath.Join(dirs.Job(spec.ID), string(runtime.Yielded))); err != nil {
		t.Fatal(err)
	}
	go func() { _ = rt.Stop(t.Context(), runtime.Yielded, time.Minute) }() // Wait tells
	if exit, err := rt.Wait(t.Context()); err != nil || !exit.RunsAgain() || !exists("saved") {
		t.Errorf("it ended with %+v (%v); has saved: %v", exit, err, exists("saved"))
	}
}

func TestWhatACommandLeavesRunningIsEnded(t *testing.T) {
	code, stdout, stderr := run(t, job.Spec{Command: job.Words{"setsid sleep 600 & echo $!; env -i sleep 600 & echo $!"}})
	if code != 0 || !strings.Contains(stderr, "ended what the command left running") {
		t.Errorf("exit code %d, stderr %q", code, stderr)
	}
	for pid := range strings.FieldsSeq(stdout) {
		if command, _ := os.ReadFile("/proc/" + pid + "/cmdline"); len(command) > 0 {
			t.Errorf("%q runs on", command)
		}
	}
}

func TestWhatWasEnteredIsEndedAndNotBlamedOnTheCommand(t *testing.T) {
	dirs := newDirs(t)
	spec := job.Spec{ID: job.NewID(), Dir: job.Text(t.TempDir()), Command: job.Words{"until [ -e entered ]; do sleep 0.1; done"}}
	rt := process.New(dirs, spec)
	if _, err := rt.Start(t.Context(), noClaim{}); err != nil {
		t.Fatal(err)
	}
	editor := rt.Exec(t.Context(), runtime.Command{Text: "echo >entered; exec sleep 600"})
	if err := editor.Start(); err != nil {
		t.Fatal(err)
	}
	if _, err := rt.Wait(t.Context()); err != nil {
		t.Fatal(err)
	}
	if editor.Wait() == nil {
		t.Error("what was entered has ended by itself")
	}
	var log strings.Builder
	if err := joblog.Copy(t.Context(), dirs.Job(spec.ID), &log, &log, func() bool { return false }); err != nil || log.Len() > 0 {
		t.Errorf("the log has %q (%v), want nothing", log.String(), err)
	}
}
