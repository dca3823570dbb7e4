package workdir_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/helper/workdir"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func shell(t *testing.T, dir, text string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), "sh", "-ec", text)
	command.Dir = dir
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", text, err, out)
	}
	return strings.TrimSpace(string(out))
}

const project = `mkdir -p src/deep data empty
for name in train.py src/deep/a.py data/x "$(printf 'not\377utf8')" "$(printf 'two\nlines')"; do
	echo code >"$name" && touch -d @1700000000 "$name"
done
chmod 755 train.py && ln -s train.py link`

// newCopy returns a copy of a small project, and the manifest of the original as it is after a save.
func newCopy(t *testing.T) (original, work string, given workdir.Manifest) {
	t.Helper()
	original = t.TempDir()
	work = filepath.Join(t.TempDir(), "work")
	shell(t, original, project)
	must(t, workdir.Copy(original, work))
	given, err := workdir.Stamp(original)
	must(t, err)
	must(t, given.Save(work+".manifest"))
	given, err = workdir.Load(work + ".manifest")
	must(t, err)
	return original, work, given
}

func TestTidyKeepsExactlyWhatTheJobWrote(t *testing.T) {
	for name, c := range map[string]struct{ job, left string }{
		"nothing":             {"./train.py 2>/dev/null || :", ""},
		"bytecode":            {"mkdir src/__pycache__; : >src/__pycache__/a.pyc", ""},
		"a new file":          {"echo 1 >src/deep/model", "./src/deep/model"},
		"the same size":       {"echo edit >train.py", "./train.py"},
		"the same second":     {"echo edit >train.py; touch -d @1700000000.5 train.py", "./train.py"},
		"a renamed file":      {"mv train.py kept.py", "./kept.py"},
		"a link led anew":     {"ln -sfn data link", "./link"},
		"a folder moved away": {"mv data ../moved; ln -s ../moved data", "../moved/x ./data"},
	} {
		t.Run(name, func(t *testing.T) {
			original, work, given := newCopy(t)
			shell(t, work, c.job)
			if left := workdir.Tidy(work, given); len(left.Files) > 0 {
				t.Errorf("still listed: %v", left.Files)
			}
			if c.left == "" {
				if _, err := os.Lstat(work); !os.IsNotExist(err) {
					t.Errorf("the folder stayed: %v", err)
				}
			} else if left := shell(t, work, "find . ../moved ! -type d 2>/dev/null | LC_ALL=C sort | xargs"); left != c.left {
				t.Errorf("left %q, want %q", left, c.left)
			}
			if content := shell(t, original, "cat train.py"); content != "code" {
				t.Errorf("the original has become %q", content)
			}
		})
	}
}

func TestOpenToLeavesLinkedFilesAlone(t *testing.T) {
	original, work, _ := newCopy(t)
	must(t, workdir.Link(filepath.Join(original, "src"), filepath.Join(work, "linked")))
	shell(t, original, "chmod 644 src/deep/a.py")
	must(t, workdir.OpenTo(work, "someone"))
	for name, want := range map[string]fs.FileMode{"train.py": 0o777, "data/x": 0o666, "empty": 0o777, "linked/deep/a.py": 0o644} {
		info, err := os.Stat(filepath.Join(work, name))
		must(t, err)
		if info.Mode().Perm() != want {
			t.Errorf("%s has mode %o, want %o", name, info.Mode().Perm(), want)
		}
	}
}

func TestAManifestOfALaterVersionNamesNoFile(t *testing.T) {
	manifest, err := workdir.Parse([]byte(`{"version": 2, "files": [{"path": "a"}]}`))
	if err == nil || len(manifest.Files) > 0 {
		t.Errorf("got %v, %v", manifest, err)
	}
}
