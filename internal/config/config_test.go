package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostrules"
)

// load writes files, as pairs of a path below the home and its text, and reads
// the configuration in ~/vision/scripts.
func load(t *testing.T, files ...string) (*config.Config, error) {
	t.Helper()
	home := t.TempDir()
	for _, name := range []string{"HOME", "USERPROFILE"} {
		t.Setenv(name, home)
	}
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("FLEET_OWNER", "")
	files = append(files, "vision/scripts/fit.py", "")
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(home, files[i])
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(files[i+1]), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return config.Load(filepath.Join(home, "vision", "scripts"), "")
}

func mustLoad(t *testing.T, files ...string) *config.Config {
	t.Helper()
	cfg, err := load(t, files...)
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

// selected returns the names of the hosts, or the error and its next step.
func selected(cfg *config.Config, include, exclude []string) string {
	targets, err := cfg.Select(include, exclude)
	if err != nil {
		return fmt.Sprintf("usage=%t: %v; %s", hint.IsUsage(err), err, hint.Of(err))
	}
	var names []string
	for _, target := range targets {
		names = append(names, target.Name)
	}
	return strings.Join(names, " ")
}

func TestTheProjectsFileLiesOverTheUsersOverFabricrc(t *testing.T) {
	cfg := mustLoad(t,
		".fabricrc", "user = ann\na = rc\nb = rc\nc = old\nc = rc1, rc2\npassword = hunter2\nwarn_only = True\nkey_filename = id\n",
		".config/fleet/fleet.toml",
		"owner = 'ann'\ndefault = 'a,b,c'\n[groups]\na = ['user']\nb = ['user']\n[deploy]\nno_cache = true\nscripts_dir = 'bin'",
		"vision/fleet.toml", "[groups]\na = ['project']\n[deploy]\nscripts_dir = 'src'\nbuild_ssh_key = false")
	got := fmt.Sprintln(selected(cfg, nil, nil), cfg.GroupNames(), cfg.Project, cfg.Owner, cfg.DefaultUser(),
		cfg.Deploy.NoCache, cfg.Deploy.ScriptsDir, cfg.Deploy.BuildSSHKey.Off)
	if want := "project user rc1 rc2 [a b c] vision ann ann true src true\n"; got != want {
		t.Errorf("got %swant %s", got, want)
	}
}

func TestWithoutAnyFile(t *testing.T) {
	if cfg := mustLoad(t); cfg.Project != "scripts" || selected(cfg, nil, nil) != "local" {
		t.Errorf("project %s on %s", cfg.Project, selected(cfg, nil, nil))
	}
	if cfg := mustLoad(t, "vision/docker/docker-compose.yml", ""); cfg.Project != "vision" {
		t.Errorf("from the scripts folder of a project, the project is %s", cfg.Project)
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	for name, save := range map[string]func(string) string{
		"CRLF":             func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"CR":               func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
		"BOM":              func(s string) string { return "\ufeff" + s },
		"blank lines":      func(s string) string { return "\n" + strings.ReplaceAll(s, "\n", "\n\n") },
		"stray spaces":     func(s string) string { return " " + strings.ReplaceAll(s, "\n", " \t\n ") },
		"no final newline": strings.TrimSpace,
		"UTF-16": func(s string) string {
			var data []byte
			for _, unit := range utf16.Encode([]rune("\ufeff" + s)) {
				data = append(data, byte(unit), byte(unit>>8))
			}
			return string(data)
		},
	} {
		cfg := mustLoad(t, ".fabricrc", save("old = a, b\n# old = c\n"), "vision/fleet.toml",
			save("default = 'old,new'\n[groups]\nnew = [' d ']\n"))
		if got := selected(cfg, nil, nil); got != "a b d" {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestBadConfigNamesTheFileTheKeyAndTheFix(t *testing.T) {
	for text, want := range map[string]string{
		"defaults = 'a'":                       "unknown key defaults; the nearest key is default",
		"Default = 'a'":                        "the nearest key is default",
		"[deploy]\ndockerdir = 'a'":            "unknown key deploy.dockerdir; the nearest key is docker_dir",
		"[hosts.gpu1]\nallow_gpu = [0]":        "the nearest key is allow_gpus",
		"[hosts.gpu1.lab.edu]\nallow_gpus=[0]": "needs quotes",
		"[deploy]\nproject = 'a'":              "at the top of the file",
		"max_gpus = 1":                         "under [limits]",
		"hosts = 3":                            "hosts must be a [table], not a number",
		"hosts = ['a']":                        "hosts must be a [table], not a list",
		"[groups]\na = true":                   "groups.a must be a list",
		"[groups]\na = [1]":                    "groups.a",
		"[groups]\na.b = ['x']":                "needs quotes",
		"[limits]\nmax_gpus = '8'":             "limits.max_gpus must be a whole number, not text",
		"[limits]\nmax_gpus = -1":              "limits.max_gpus",
		"[hosts.a]\nallow_gpus = [-1]":         "hosts.a.allow_gpus",
		"[deploy]\nbuild_ssh_key = 1":          "deploy.build_ssh_key",
		"[deploy]\ncompose_project = 'A b'":    "deploy.compose_project",
		"[probe]\nignore_containers = ['[']":   "probe.ignore_containers",
		"owner = 'ann'":                        "FLEET_OWNER",
		"\n\ndefault = machines":               "line 3",
	} {
		_, err := load(t, "vision/fleet.toml", text)
		if got := fmt.Sprint(err, "; ", hint.Of(err)); !hint.IsUsage(err) || !strings.Contains(got, "fleet.toml") ||
			!strings.Contains(got, want) {
			t.Errorf("%q: got %q, want %q in it", text, got, want)
		}
	}
}

func TestSelect(t *testing.T) {
	cfg := mustLoad(t, "vision/fleet.toml", `[groups]
big = ["gpu[1-3]", "ann@dgx:2222"]
all = ["big", "gpu[3-4]"]
solo = ["solo"]
empty = []
ping = ["pong"]
pong = ["ping"]`)
	for _, c := range []struct{ include, exclude, want string }{
		{"gpu[08-10,12],x", "", "gpu08 gpu09 gpu10 gpu12 x"},
		{"r[1-2]n[1,3].lab", "", "r1n1.lab r1n3.lab r2n1.lab r2n3.lab"},
		{"all", "", "gpu1 gpu2 gpu3 ann@dgx:2222 gpu4"},
		{"all", "dgx,gpu[2-9]", "gpu1"},
		{"all", "big", "gpu4"},
		{"a,A, a ,b@a", "", "a b@a"},
		{"a@h,b@h", "b@h", "a@h"},
		{"solo", "", "solo"},
		{"u@[::1]:2200,::1", "", "u@[::1]:2200 ::1"},
		{"", "", "usage=true: no hosts were named; the groups are: all, big"},
		{"empty", "", `usage=true: the set "empty" has no hosts`},
		{"big", "gpu9", "usage=true: excluding gpu9 matches none"},
		{"big", "big", "usage=true: every host is excluded"},
		{"ping", "", "usage=true: group ping contains itself"},
		{"gpu[3-1]", "", "usage=true: in gpu[3-1], \"3-1\" runs backwards"},
		{"gpu[1-3", "", "usage=true: the brackets"},
		{"gpu[a-c]", "", "usage=true: in gpu[a-c]"},
		{"gpu[0-9223372036854775807]", "", "usage=true: in gpu[0-9223372036854775807], it names more than 100000"},
		{"a[1-999]b[1-999]", "", "usage=true: a[1-999]b[1-999]: it names more than 100000"},
		{"h:0", "", "usage=true: \"h:0\" is not a host"},
		{"h;id", "", "usage=true: \"h;id\" is not a host"},
	} {
		var include, exclude []string
		if c.include != "" {
			include = []string{c.include}
		}
		if c.exclude != "" {
			exclude = []string{c.exclude}
		}
		if got := selected(cfg, include, exclude); got != c.want && (!strings.HasPrefix(c.want, "usage") || !strings.HasPrefix(got, c.want)) {
			t.Errorf("on %s excluding %s: got %q, want %q", c.include, c.exclude, got, c.want)
		}
	}
}

func TestEveryConfigInTheManualAndTheExamplesLoads(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	examples, _ := filepath.Glob("../../examples/*/fleet.toml")
	loaded := 0
	for _, file := range append(append(pages, "../../README.md"), examples...) {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		blocks := regexp.MustCompile("(?s)```toml\n(.*?)```").FindAllSubmatch(text, -1)
		if filepath.Ext(file) == ".toml" {
			blocks = [][][]byte{{nil, text}}
		}
		for _, block := range blocks {
			if strings.HasPrefix(string(block[1]), "# sweep.toml") { // a batch, which test/e2e/manual runs
				continue
			}
			if strings.HasPrefix(string(block[1]), "# "+hostrules.Path) {
				if rules := hostrules.Parse(string(block[1])); len(rules.UnknownKeys) > 0 || rules.MaxTime == 0 {
					t.Errorf("%s: got %+v", file, rules)
				}
				continue
			}
			if _, err := load(t, ".config/fleet/fleet.toml", string(block[1])); err != nil {
				t.Errorf("%s: %v", file, err)
			}
			loaded++
		}
	}
	if loaded < 3 {
		t.Errorf("only %d configurations were found", loaded)
	}
}
