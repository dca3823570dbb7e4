//go:build linux

package task

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/helper/queue/store"
	"github.com/fleet/fleet/internal/helper/workdir"
	"github.com/fleet/fleet/internal/job"
)

func shellIn(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

func TestNoTaskSeesWhatAnEarlierOneDidToItsCopy(t *testing.T) {
	const view = `find . -printf '%p %m %l\n' | sort; cat src/a.py`
	for script, want := range map[string]struct {
		isReused bool
		kept     string
	}{
		"true": {true, ""},
		"mkdir -p src/__pycache__ empty2; touch src/__pycache__/a.pyc":           {true, ""},
		"mkdir logs; touch logs/l src/note result":                               {true, "t.first.work/logs/l t.first.work/src/note t.first/result"},
		"echo more >>src/a.py":                                                   {false, "t.first.work/src/a.py"},
		"cp -p src/a.py ../time; echo EDOC >src/a.py; touch -r ../time src/a.py": {false, ""},
		"chmod +x src/a.py":                                                      {false, ""},
		"chmod 777 src":                                                          {false, ""},
		"rm src/a.py":                                                            {false, ""},
		"rmdir empty":                                                            {false, ""},
		"ln -sfn src link":                                                       {false, "t.first.work/link"},
	} {
		dir := t.TempDir()
		shellIn(t, dir, "mkdir -p work deploy/files/src deploy/files/empty; cd deploy/files; echo code >src/a.py; ln -s empty link")
		code := store.Code{Frozen: filepath.Join(dir, "deploy/files")}
		given, err := workdir.Stamp(code.Frozen)
		if err != nil || given.Save(code.ManifestFile()) != nil {
			t.Fatal("cannot save the manifest", err)
		}
		prepare := func(id string) *Attempt {
			spec := job.Spec{ID: id, Task: &job.Task{Folder: "t", Outputs: "result"}}
			a := NewAttempt(spec, code, filepath.Join(dir, "work", id), filepath.Join(dir, "spares"), filepath.Join(dir, "results"))
			if err := a.Prepare(false); err != nil {
				t.Fatal(err)
			}
			return a
		}
		first := prepare("first")
		folder, err := os.Open(first.work) // so that no other gets its inode
		if err != nil {
			t.Fatal(err)
		}
		shellIn(t, first.work, "sleep 0.02; "+script) // a tick of the kernel's clock
		first.Gather()
		first.Gather()
		second := prepare("second")

		before, _ := folder.Stat()
		now, _ := os.Stat(second.work)
		folder.Close()
		if os.SameFile(before, now) != want.isReused {
			t.Errorf("%s: its copy is reused: %t", script, !want.isReused)
		}
		seen, original := shellIn(t, second.work, view), shellIn(t, code.Frozen, view)
		if seen != original {
			t.Errorf("%s: the next task sees\n%s\nwant\n%s", script, seen, original)
		}
		if kept := shellIn(t, dir, "cd results; find * ! -type d | LC_ALL=C sort | xargs"); kept != want.kept {
			t.Errorf("%s: its results are %q, want %q", script, kept, want.kept)
		}
	}
}
