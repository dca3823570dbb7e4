package environment

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/tree"
)

type files map[string]string

func load(t *testing.T, table config.Environment, layers ...files) (*job.Environment, error) {
	t.Helper()
	root := t.TempDir()
	for _, layer := range layers {
		for name, text := range layer {
			local := filepath.Join(root, name)
			if err := os.MkdirAll(filepath.Dir(local), 0o755); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(local, []byte(text), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
	project, err := tree.Open(root, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	uploaded, err := project.Select(".", "")
	if err != nil {
		t.Fatal(err)
	}
	return Load(&config.Config{Root: root, Environment: table}, uploaded, nil)
}

func TestWhichFilesMakeAnotherEnvironment(t *testing.T) {
	common := files{
		"train.py": "", "pyproject.toml": "", ".python-version": "3.12", "wheels/a.whl": "", "pins.txt": "", "vars.sh": "",
		"lib/pyproject.toml": "", "lib/lib.py": "", "vendor/pyproject.toml": "", "vendor/v.py": "", "deps/base.txt": "-c ../pins.txt",
	}
	for name, test := range map[string]struct {
		table        config.Environment
		text         string // of the file that from names
		copied, read string
	}{
		"uv": {
			table: config.Environment{From: "uv.lock"},
			text: "[[package]]\nsource = { editable = 'lib' }\n[[package]]\nsource = { directory = 'vendor' }\n" +
				"[[package]]\nsource = { registry = 'https://example.org/simple' }\n[[package]]\nsource = { virtual = '.' }\n",
			copied: ".python-version lib pyproject.toml uv.lock vendor",
			read:   ".python-version lib/pyproject.toml pyproject.toml vendor/pyproject.toml vendor/v.py",
		},
		"requirements": {
			table: config.Environment{From: "requirements.txt"},
			text: "\ufefftorch>=2 ; os_name == 'posix' # ./train.py\r\n-r deps/base.txt\r\n-e ./lib[extra]\r\n--find-links=wheels\r\n" +
				"x @ git+https://example.org/x.git\r\ny==1 \\\r\n  --hash=sha256:ab/c\r\n-f /opt/wheels",
			copied: ".python-version deps/base.txt lib pins.txt pyproject.toml requirements.txt wheels",
			read:   ".python-version deps/base.txt lib/pyproject.toml pins.txt pyproject.toml wheels/a.whl",
		},
		"conda": {
			table:  config.Environment{From: "environment.yml"},
			text:   "channels: [conda-forge, ./wheels]\ndependencies:\n- python=3.12\n- pip:\n  - -e .\n  - -r pins.txt\n",
			copied: ".",
			read:   "pins.txt pyproject.toml wheels/a.whl",
		},
		"setup": {
			table:  config.Environment{Setup: "make", Files: []string{"*.txt", "vendor/"}, Source: []string{"vars.sh one", "/opt/x.sh"}},
			copied: "pins.txt vars.sh vendor",
			read:   "pins.txt vars.sh vendor/pyproject.toml vendor/v.py",
		},
	} {
		t.Run(name, func(t *testing.T) {
			own := files{}
			if test.table.From != "" {
				own[test.table.From] = test.text
			}
			recipeWith := func(edits files) *job.Recipe {
				e, err := load(t, test.table, common, own, edits)
				if err != nil {
					t.Fatal(err)
				}
				return e.Recipe
			}
			first := recipeWith(nil)
			if got := strings.Join(first.Files, " "); got != test.copied {
				t.Errorf("the tool gets %s, want %s", got, test.copied)
			}
			var read []string
			for file, text := range common {
				if recipeWith(files{file: text + "\n# edited"}).ID != first.ID {
					read = append(read, file)
				}
			}
			slices.Sort(read)
			if got := strings.Join(read, " "); got != test.read {
				t.Errorf("an edit of %s makes another, want %s", got, test.read)
			}
		})
	}
}

func TestMistakesAreFoundBeforeAnyHostIsAsked(t *testing.T) {
	for want, project := range map[string]files{
		"from names requirements.txt, which the project does not have": {"other.txt": ""},
		"names base.txt, which the project does not have":              {"requirements.txt": "-r base.txt"},
		"names ../lib, which lies outside the project":                 {"requirements.txt": "-e ../lib"},
		"names base.txt, which would not be uploaded":                  {"requirements.txt": "-r base.txt", "base.txt": "", ".fleetignore": "base.txt"},
	} {
		_, err := load(t, config.Environment{From: "requirements.txt"}, project)
		if !hint.IsUsage(err) || !strings.Contains(err.Error(), want) || hint.Of(err) == "" {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	for from, want := range map[string]string{"uv.lock": "uv.lock: ", "environment.yml": "not a conda environment"} {
		_, err := load(t, config.Environment{From: from}, files{from: "numpy"})
		if !hint.IsUsage(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestRequirementsMayNameEachOther(t *testing.T) {
	e, err := load(t, config.Environment{From: "a.txt"}, files{"a.txt": "-r b.txt", "b.txt": "-r a.txt"})
	if err != nil || len(e.Recipe.Files) != 2 {
		t.Errorf("got %v, %v", e, err)
	}
}
