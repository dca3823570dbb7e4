//go:build linux

package stage

import (
	"errors"
	"os"
	"os/exec"
	"path"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/hostdir"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newHost(t *testing.T) hostdir.Dirs {
	t.Helper()
	remote := t.TempDir()
	return hostdir.Dirs{Remote: remote, Host: path.Join(remote, "v1")}
}

// frozen returns a stage with train.py, which jobs may write to, and data, which they may not.
func frozen(t *testing.T, dirs hostdir.Dirs, id, code string) *Stage {
	t.Helper()
	s, err := Create(dirs, "alice/project", id)
	must(t, err)
	must(t, writeIn(path.Join(s.Dir, "copied"), "train.py", code))
	must(t, writeIn(path.Join(s.Dir, "linked"), "data", "data"))
	s.Code = code
	must(t, Freeze(s.Stage, []string{path.Join(s.ProjectDir, "outputs/out/deep")}))
	return s
}

func use(t *testing.T, s *Stage, user string) {
	t.Helper()
	leave, err := Use(s.Stage, user, "")
	must(t, err)
	leave()
}

// expect compares the places and contents of the files called train.py or model.
func expect(t *testing.T, dirs hostdir.Dirs, when string, want ...string) {
	t.Helper()
	search := exec.CommandContext(t.Context(), "sh", "-c", `grep -r --include=train.py --include=model '' . | LC_ALL=C sort`)
	search.Dir = path.Join(dirs.Host, "projects/alice/project")
	out, err := search.Output()
	must(t, err)
	if got := strings.ReplaceAll(strings.TrimSpace(string(out)), "./", ""); got != strings.Join(want, "\n") {
		t.Errorf("%s there are\n%s\nwant %q", when, got, want)
	}
}

func TestOneCopyOfEachVersionStays(t *testing.T) {
	dirs := newHost(t)
	for id, code := range map[string]string{"a": "v1", "b": "v1", "c": "v2"} {
		s := frozen(t, dirs, id, code)
		use(t, s, "job")
		if id == "a" { // it ends before its stage does
			Release(s.Stage, "job")
		}
		must(t, s.End())
		Release(s.Stage, "job")
	}
	expect(t, dirs, "after three runs", "code/v1/train.py:v1", "code/v2/train.py:v2")
}

func TestFilesStayUntilTheirLastJobHasEnded(t *testing.T) {
	dirs := newHost(t)
	s := frozen(t, dirs, "a", "v1")
	use(t, s, "first")
	Release(s.Stage, "first")
	expect(t, dirs, "while more jobs may start", "code/v1/train.py:v1", "deploys/a/files/train.py:v1")
	use(t, s, "second")
	use(t, s, "third")
	must(t, s.End())
	Release(s.Stage, "second")
	Release(s.Stage, "second")
	expect(t, dirs, "under a job", "code/v1/train.py:v1", "deploys/a/files/train.py:v1")
	must(t, writeIn(s.FrozenDir(), "model", "weights"))
	Release(s.Stage, "third")
	expect(t, dirs, "after all jobs", "code/v1/train.py:v1", "deploys/a/files/model:weights")
}

func TestAJobsEditStaysAndSpoilsNoVersion(t *testing.T) {
	dirs := newHost(t)
	s := frozen(t, dirs, "a", "v1")
	use(t, s, "job")
	must(t, s.End())
	must(t, writeIn(s.FrozenDir(), "train.py", "edited"))
	Release(s.Stage, "job")
	expect(t, dirs, "afterwards", "code/v1/train.py:v1", "deploys/a/files/train.py:edited")
}

func TestKeptFilesStayWholeAndUnusedOnesGo(t *testing.T) {
	dirs := newHost(t)
	kept := frozen(t, dirs, "kept", "v1")
	unused := frozen(t, dirs, "unused", "v1")
	must(t, Keep(kept.Stage, ""))
	use(t, kept, "job")
	must(t, kept.End())
	must(t, unused.End())
	Release(kept.Stage, "job")
	expect(t, dirs, "afterwards", "code/v1/train.py:v1", "deploys/kept/files/train.py:v1")

	if _, err := Use(unused.Stage, "late", ""); !errors.Is(err, ErrEnded) {
		t.Errorf("a start after the stage's end got %v", err)
	}
	if stages, err := os.ReadDir(path.Dir(kept.Dir)); err != nil || len(stages) > 0 {
		t.Errorf("stages are left: %v, %v", stages, err)
	}
}

func TestAResultsLinkByWholePathOutlastsTheJobsFiles(t *testing.T) {
	dirs := newHost(t)
	s, err := Create(dirs, "alice/project", "a")
	must(t, err)
	s.Code = "v1"
	outputs := path.Join(s.ProjectDir, "outputs/out")
	must(t, writeIn(path.Join(s.Dir, "copied"), "train.py", "v1"))
	must(t, os.Symlink(outputs, path.Join(s.Dir, "copied/out")))
	must(t, Freeze(s.Stage, []string{outputs}))
	use(t, s, "job")
	must(t, s.End())
	must(t, writeIn(outputs, "model", "weights"))
	must(t, os.Symlink(path.Join(s.FrozenDir(), "out/model"), path.Join(outputs, "latest")))
	Release(s.Stage, "job")

	expect(t, dirs, "afterwards", "code/v1/train.py:v1", "outputs/out/model:weights")
	_, err = os.Stat(path.Join(outputs, "latest"))
	must(t, err)
}
