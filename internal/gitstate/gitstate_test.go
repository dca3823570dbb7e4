package gitstate

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/tree"
)

type folder struct {
	t   *testing.T
	dir string
}

func (f folder) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f folder) git(args ...string) string {
	f.t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=a", "-c", "user.email=a@example.org"}, args...)...)
	cmd.Dir = f.dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		f.t.Fatalf("git %v: %v: %s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (f folder) write(files map[string]string) {
	f.t.Helper()
	for name, content := range files {
		f.must(os.MkdirAll(filepath.Dir(filepath.Join(f.dir, name)), 0o755))
		f.must(os.WriteFile(filepath.Join(f.dir, name), []byte(content), 0o644))
	}
}

func committed(t *testing.T, files map[string]string) folder {
	f := folder{t, t.TempDir()}
	f.git("init", "-q", "-b", "trunk")
	f.write(files)
	f.git("add", "-A")
	f.git("commit", "-qm", "first")
	return f
}

func (f folder) state(project string) (*job.Git, []byte) {
	f.t.Helper()
	files, err := tree.Open(filepath.Join(f.dir, project), []string{"results"}, nil)
	f.must(err)
	selected, err := files.Select(".", "")
	f.must(err)
	return Start(files, func() tree.Listing { return files.List(selected) }).Wait()
}

func TestThePatchLeadsFromTheCommitToTheUpload(t *testing.T) {
	f := committed(t, map[string]string{"p/train.py": "a\nb\n", "p/gone.py": "x\n", "p/run.sh": "ls\n", "p/link": "l\n", "beside.py": "1\n"})
	f.git("config", "diff.noprefix", "true")
	f.git("config", "color.ui", "always")
	changed := map[string]string{
		"p/train.py": "a\r\nc", "p/new dir/né \"w\".py": "diff --git a/x b/x\n", "p/w.bin": "\x00\x01\xff", "p/[a]*.py": "", "p/staged.py": "s\n",
	}
	f.write(changed)
	f.git("add", "p/staged.py")
	f.write(map[string]string{"beside.py": "2\n"})
	f.must(os.Remove(filepath.Join(f.dir, "p/gone.py")))
	f.must(os.Remove(filepath.Join(f.dir, "p/link")))
	f.must(os.Symlink("train.py", filepath.Join(f.dir, "p/link")))
	f.must(os.Chmod(filepath.Join(f.dir, "p/run.sh"), 0o755))
	before := f.git("status", "--porcelain")

	git, patch := f.state("p")
	if git.Commit != f.git("rev-parse", "HEAD") || git.Branch != "trunk" || git.Changed != 8 || len(git.LeftOut) > 0 {
		t.Fatalf("%+v\n%s", git, patch)
	}
	if after := f.git("status", "--porcelain"); after != before {
		t.Errorf("the repository has changed:\n%s", after)
	}
	clone := folder{t, t.TempDir()}
	clone.git("clone", "-q", f.dir, ".")
	clone.write(map[string]string{".git/p": string(patch)})
	clone.git("apply", ".git/p")
	f.git("checkout", "beside.py")
	for _, repo := range []folder{f, clone} {
		repo.git("add", "-A")
	}
	if f.git("write-tree") != clone.git("write-tree") {
		t.Errorf("the patch gives other files:\n%s", patch)
	}
}

func TestNoSecretIsInThePatch(t *testing.T) {
	const key = "-----BEGIN RSA PRIVATE KEY-----\nSECRET\n"
	f := committed(t, map[string]string{
		".env": "A=1\n", "old/.env.prod": "A=SECRET\n", "tls.pem": key, ".fleetignore": "notes\n!named.env\n", "notes": "",
		"fleet.toml": "[notify]\n\n\n\n\n\nurl = 'old'\n",
	})
	f.write(map[string]string{
		".env": "A=SECRET\n", "named.env": "A=SECRET\n", "notes": "SECRET", ".aws/config": "SECRET", "results/x": "SECRET",
		"fleet.toml": "[notify]\n\n\n\n\n\nurl = 'SECRET'\n", "a.toml": "env = {A = 'SECRET'}\n", "b.toml": "\ufeffnotify.url = 'SECRET'\n",
		"pyproject.toml": "[project]\n", "compose.yaml": "services:\n  a:\n    environment: {A: SECRET}\n", "rl.yaml": "a:\n  environment: pong\n",
		"index.txt": "-i https://a:SECRET@example.org", "safe.txt": "-i https://a:${TOKEN}@example.org\ngit+ssh://git@example.org:22/a@v1",
	})
	f.git("rm", "-q", "old/.env.prod", "tls.pem")
	git, patch := f.state(".")
	if bytes.Contains(patch, []byte("SECRET")) || git.Changed != 3 {
		t.Errorf("%+v\n%s", git, patch)
	}
	if want := []string{"a.toml", "b.toml", "compose.yaml", "index.txt", "tls.pem"}; !slices.Equal(git.LeftOut, want) {
		t.Errorf("left out %v, want %v", git.LeftOut, want)
	}
}

func TestLargeChangesAreNamedAndSmallOnesKept(t *testing.T) {
	f := committed(t, map[string]string{"train.py": "a\n"})
	f.git("checkout", "-q", "--detach")
	f.write(map[string]string{"a.csv": strings.Repeat("1\n", mostPatch), "b.csv": strings.Repeat("1\n", largestFile), "train.py": "b\n"})
	git, patch := f.state(".")
	if git.Branch != "" || !slices.Equal(git.LeftOut, []string{"a.csv", "b.csv"}) || !bytes.HasSuffix(patch, []byte("-a\n+b\n")) {
		t.Errorf("%+v\n%.500s", git, patch)
	}
}

func TestARepositoryWithNoCommitHasNoState(t *testing.T) {
	f := folder{t, t.TempDir()}
	f.git("init", "-q")
	f.write(map[string]string{"train.py": ""})
	if git, patch := f.state("."); git != nil || patch != nil {
		t.Errorf("%+v\n%s", git, patch)
	}
}

func TestASecretIsFoundHoweverItsKeyIsWritten(t *testing.T) {
	f := committed(t, map[string]string{"train.py": ""})
	f.write(map[string]string{
		"inline.toml":  "task = [{name = 'a', env = {A = 'SECRET'}}]\n",
		"quoted.toml":  "[rollout.\"a b\".'env']\nA = 'SECRET'\n",
		"flow.yaml":    "services:\n  a: {image: a, environment: {A: SECRET}}\n",
		"anchor.yaml":  "x-env: &env\n  A: SECRET\n'services':\n  a:\n    'environment': *env\n",
		"machine.json": `{"remote_profile": {"hostname": "h", "password": "SECRET"}}`,
		"machine.yaml": "remote_profile:\n  totp_secret: SECRET\n",
		"plain.toml":   "command = 'train --env=pong'\nvenv = 'a'\nfiles = ['a.env.toml']\n",
		"plain.json":   `{"password_length": 8}`,
	})
	if git, patch := f.state("."); bytes.Contains(patch, []byte("SECRET")) || git.Changed != 2 {
		t.Errorf("%+v\n%s", git, patch)
	}
}
