package tree

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var (
	ordinaryFiles = []string{".env.example", ".gitignore", "env/cartpole.py", "src/env.py", "src/main.py", "venv/notes.txt"}
	privateFiles  = []string{
		".env", ".env.local", ".env~", ".envrc", "conf/prod.env", ".git/HEAD", ".git/config", "sub/.git/config", "mod/.git",
		"py311/pyvenv.cfg", "py311/lib/torch.py", "tools/conda-meta/history", "out/CACHEDIR.TAG", "src/__pycache__/main.pyc",
		".ssh/config", ".netrc", "keys/deploy", "keys/id_rsa", ".docker/config.json",
	}
)

func openProject(t *testing.T, more map[string]string) *Tree {
	t.Helper()
	root := t.TempDir()
	write := func(name, content string) {
		local := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(local), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(local, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range slices.Concat(ordinaryFiles, privateFiles) {
		write(name, "x")
	}
	write("keys/deploy", "-----BEGIN OPENSSH PRIVATE KEY-----\n"+strings.Repeat("A", 400))
	for name, content := range more {
		write(name, content)
	}
	tree, err := Open(root, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	return tree
}

func TestPrivateFilesGoOnlyIfTheyAreNamed(t *testing.T) {
	for _, c := range []struct{ file, text, private string }{
		{"README", "", ""},
		{".fleetignore", "!.env.local\n!.git\n", ".env.local .git/HEAD .git/config mod/.git sub/.git/config"},
		{".fleetignore", "!/.git\n!py311/\n", ".git/HEAD .git/config py311/lib/torch.py py311/pyvenv.cfg"},
		{".fleetignore", "!conf\n!sub/**\n!keys/*\n!*.py\n", ""},
		{".dockerignore", ".git\n!.git/HEAD\n", ".git/HEAD"},
		{"Dockerfile", "FROM a\nCOPY . /app\nCOPY * src/* conf /x/\nCOPY --from=b .env /\nCOPY a .netrc\n", ""},
		{"Dockerfile", "FROM a\ncopy --chown=1 a \\\n ./.env /x/\nADD [\"conf/*.env\", \"/\"]\n", ".env conf/prod.env"},
		{"Dockerfile", "FROM a\nRUN --mount=source=.git,target=.git,type=bind make\n", ".git/HEAD .git/config"},
	} {
		tree := openProject(t, map[string]string{c.file: c.text})
		files, err := tree.SelectContext(".", ".dockerignore", "Dockerfile")
		if err != nil {
			t.Fatal(err)
		}
		var ordinary, private []string
		for _, file := range tree.List(files).Files {
			if slices.Contains(privateFiles, file.Path) {
				private = append(private, file.Path)
			} else if file.Path != c.file {
				ordinary = append(ordinary, file.Path)
			}
		}
		if strings.Join(private, " ") != c.private || strings.Join(ordinary, " ") != strings.Join(ordinaryFiles, " ") {
			t.Errorf("%s with %q: got %v and %v, want %q", c.file, c.text, ordinary, private, c.private)
		}
	}
}

func TestAPrivatePathThatIsAskedForGoesAndDoesNotCountOtherwise(t *testing.T) {
	tree := openProject(t, map[string]string{"py311/lib/torch.py": strings.Repeat("x", 10_000)})
	if _, err := tree.SelectAll(1000, ""); err != nil {
		t.Errorf("the environment counts towards the upload: %v", err)
	}
	for name, want := range map[string]int{"py311": 2, ".env.local": 1, "sub": 0} {
		files, err := tree.Select(name, "")
		if got := len(tree.List(files).Files); got != want || err != nil {
			t.Errorf("%s: got %d files and %v, want %d", name, got, err, want)
		}
	}
}
