package job

import (
	"bytes"
	"encoding/json"
	"testing"
)

// A Spec is stored in queues and records, and read again by other versions.
func FuzzSpec(f *testing.F) {
	for _, spec := range []Spec{
		{Command: Words{"echo", "\xff"}, Env: Words{"A=b"}, Needs: Needs{GPUs: 1}, Terminal: &Terminal{IsShell: true}},
		{Runtime: RuntimeDocker, Container: &Container{Image: "x", Volumes: Words{"a:b"}}, Task: &Task{Folder: "t"}},
		{Runtime: RuntimeCompose, Compose: &Compose{Document: "${FLEET_JOB_ID}"}, Queued: &Queued{}},
	} {
		spec.Version, spec.ID = SpecVersion, "0123456789ab"
		text, _ := json.Marshal(spec)
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		spec, err := ParseSpec(text)
		if err != nil {
			return
		}
		_, _, _, _ = spec.Job(), spec.ShellText(), spec.Image(), RecordOf(spec)
		_, _, _, _ = spec.IdleLimit(), spec.BatchName(), spec.StartsIn(), spec.ResultsIn("/projects")
		stored, err := json.Marshal(spec)
		if err != nil {
			t.Fatal(err)
		}
		again, err := ParseSpec(stored)
		storedAgain, _ := json.Marshal(again)
		if err != nil || !bytes.Equal(stored, storedAgain) {
			t.Errorf("%s comes back as %s: %v", stored, storedAgain, err)
		}
	})
}
