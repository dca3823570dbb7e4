//go:build linux

package process_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/fleet/fleet/internal/helper/runtime"
	"github.com/fleet/fleet/internal/helper/runtime/process"
	"github.com/fleet/fleet/internal/job"
)

func TestACommandWithinAJobHasItsEnvironment(t *testing.T) {
	code, made := t.TempDir(), t.TempDir()
	const activate = `export ACTIVE=$FLEET_ENV CUDA_VISIBLE_DEVICES=7; echo noise`
	if err := os.WriteFile(filepath.Join(made, job.EnvironmentActivate), []byte(activate), 0o600); err != nil {
		t.Fatal(err)
	}
	start := filepath.Join(code, "sub")
	if err := os.Mkdir(start, 0o700); err != nil {
		t.Fatal(err)
	}
	environment := &job.Environment{Dir: job.Text(made), Load: "export LOADED=yes\n"}
	rt := process.New(newDirs(t), job.Spec{
		ID: job.NewID(), Dir: job.Text(start), Command: job.Words{"sleep", "600"},
		Environment: environment.StartingIn("sub"),
		Assigned:    job.Assignment{GPUUUIDs: []string{"GPU-1"}, Access: job.Access{ProcessVariables: []string{"CUDA_VISIBLE_DEVICES=GPU-1"}}},
	})
	if _, err := rt.Start(t.Context(), noClaim{}); err != nil {
		t.Fatal(err)
	}

	out, err := rt.Exec(t.Context(), runtime.Command{Text: `echo $ACTIVE $LOADED $FLEET_CODE $PWD $CUDA_VISIBLE_DEVICES`}).Output()
	if want := made + "/env yes " + code + " " + start + " GPU-1\n"; err != nil || string(out) != want {
		t.Errorf("got %q (%v), want %q", out, err, want)
	}
	go func() { _ = rt.Stop(t.Context(), runtime.Stopped, 0) }() // Wait tells
	if _, err := rt.Wait(t.Context()); err != nil {
		t.Error(err)
	}
}
