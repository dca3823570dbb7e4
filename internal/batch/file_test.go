package batch

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/hint"
)

func expandText(t *testing.T, text string, dirs ...string) (*File, []*taskDef, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "b.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := Read(path)
	if err != nil {
		return nil, nil, err
	}
	taskDefs, err := file.expand(dirs)
	return file, taskDefs, err
}

func TestTasksOfAFile(t *testing.T) {
	for _, c := range []struct {
		text string
		dirs []string
		want string
	}{
		{"command = 'a'", nil, "b: a"},
		{"\ufeffcommand = 'a {z} {b}'\r\n[matrix]\r\nz = [1.0, 1e-5]\r\nb = true\r\n", nil, "z=1.0,b=true: a 1.0 true; z=1e-05,b=true: a 1e-05 true"},
		{"command = 'a {y}{x}'\nmatrix = { y = [1], x = [2] }", nil, "y=1,x=2: a 12"},
		{"command = 'a {dir} {name} {n}'\neach = 'd/*'\nmatrix.n = [1]", []string{"d/x", "d/y"}, "x,n=1: a d/x x 1; y,n=1: a d/y y 1"},
		{"command = 'a {v}'\n[[task]]\nvalues = { v = 1 }\n[[task]]\nname = 'own'\ncommand = 'c {name}'", nil, "task1: a 1; own: c own"},
		{`command = "awk '{{print}}' ${HOME} {a,b} {}"`, nil, "b: awk '{print}' ${HOME} {a,b} {}"},
		{"command = 'a'\nfalse_flags = ['w', 'on']\n[args]\nz = [1, 'x y']\nk = true\nno = false\nw = false\non = true\nlr = 0.1", nil, "b: a -z 1 'x y' -k --dont_w --lr 0.1"},
	} {
		_, taskDefs, err := expandText(t, c.text, c.dirs...)
		var got []string
		for _, r := range taskDefs {
			got = append(got, r.name+": "+r.command)
		}
		if err != nil || strings.Join(got, "; ") != c.want {
			t.Errorf("%s\ngot %q, %v; want %q", c.text, got, err, c.want)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	hundreds := "[" + strings.Repeat("1,", 101) + "]"
	for text, want := range map[string]string{
		"comand = 'a'":                                                                 "the nearest key is command",
		"gpus = 1":                                                                     "there is no command",
		"command = 'a {lrr}'\nmatrix.lr = [1]":                                         "no value for {lrr}",
		"command = 'a'\n[slurm]\ntime = 'soon'":                                        "slurm.time has a value",
		"command = 'a'\n[matrix]\nx = []":                                              "matrix.x has no values",
		"command = 'a'\n[matrix]\nx = [1, 1]":                                          "two tasks are called",
		"command = 'a'\n[matrix]\nx = [[1]]":                                           "it must be text",
		"command = 'a'\n[matrix]\nx = [1]\nretries = 2":                                "retries belongs at the top",
		"command = 'a'\ngpus = 2\nper_gpu = 2":                                         "per_gpu",
		"command = 'a'\npriority = 'top'":                                              "give low, normal or high",
		"command = 'a'\ngrace = 5":                                                     "time that a low task has",
		"command = 'a'\npriority = 'low'\ngrace = '1h'":                                "at most 15m",
		"command = 'a'\nshare = 6":                                                     "share cannot be",
		"command = 'a'\nshare = '6G'\nper_gpu = 2":                                     "exclude each other",
		"command = 'a'\nshare = '6G'\ngpus = 0":                                        "does not go with share",
		"command = 'a'\ngpu_memory = '20'":                                             "with its unit",
		"command = 'a'\ntimeout = 'soon'":                                              "timeout cannot be",
		"command = 'a'\nimage = 'i'\nbuild = 'd'":                                      "exclude each other",
		"command = 'a'\nshm_size = '8g'":                                               "shm_size is for containers",
		"command = 'a'\nservice = 's'\ninit = true":                                    "set it in the compose file",
		"command = 'a'\noutputs = ['../x']":                                            "outputs cannot have",
		"command = 'a'\nworkdir = '/etc'":                                              "workdir cannot be",
		"command = 'a'\nenv.CUDA_VISIBLE_DEVICES = '0'":                                "leave CUDA_VISIBLE_DEVICES to fleet",
		"image = 'i'\ndocker_args = ['--gpus=all']":                                    "so that they are claimed",
		"image = 'i'\nvolumes = ['{v}:/x']\nmatrix.v = '/a:'":                          "volumes has a value",
		fmt.Sprintf("command = 'a'\n[matrix]\na = %s\nb = %[1]s\nc = %[1]s", hundreds): "more than 200,000 tasks",
	} {
		if _, _, err := expandText(t, text); !hint.IsUsage(err) || !strings.Contains(err.Error()+hint.Of(err), want) {
			t.Errorf("%s\ngot %v (%s); want %q", text, err, hint.Of(err), want)
		}
	}
}

func TestOnlyATasksOwnDefinitionMakesItAnother(t *testing.T) {
	id := func(more string) string {
		file, taskDefs, err := expandText(t, "command = 'a {n}'\nenv.P = '$PATH'\n"+more)
		if err != nil {
			t.Fatal(err)
		}
		return file.identify(taskDefs[0], 0)
	}
	// Another digest would make every user's finished tasks run again.
	const want = "b81d45ee80eee677"
	for more, same := range map[string]bool{
		"matrix.n = [1]": true, "matrix.n = [1, 2]\nretries = 3\ntimeout = 9\nper_gpu = 2\ngpu_model = 'A100'": true,
		"matrix.n = [1]\npriority = 'low'\ngrace = 5\nshare = '6G'": true,
		"matrix.n = [2]": false, "matrix.n = [1]\ngpus = 2": false, "matrix.n = [1]\nmodules = ['m']": false, "matrix.n = [1]\nimage = 'i'": false,
	} {
		if got := id(more); (got == want) != same {
			t.Errorf("%s\nhas the id %s, and the first %s", more, got, want)
		}
	}
}

func TestFoldersStayApartOnAnyDisk(t *testing.T) {
	_, taskDefs, err := expandText(t, `command = "a"`+"\n"+`matrix.v = ["a/b", "a_b", "a:b", "A_B", "a_b.", "`+strings.Repeat("é", 200)+`"]`)
	seen := map[string]bool{}
	for _, r := range taskDefs {
		if folder := strings.ToLower(r.folder); seen[folder] || len(folder) > 200 || strings.ContainsAny(folder, "/:") || strings.HasSuffix(folder, ".") {
			t.Errorf("%q has the folder %q", r.name, r.folder)
		}
		seen[strings.ToLower(r.folder)] = true
	}
	if err != nil || len(seen) != 6 {
		t.Errorf("got %d folders, %v", len(seen), err)
	}
}

func TestAnyValueIsTextInAnyQuotes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", " ", "'", `"`, "$(echo x)", "`", `\`, "\n", "*", ";", "#", "$x", "{v}", "~", ")"}
	for range 40 {
		value := ""
		for range random.IntN(6) {
			value += pieces[random.IntN(len(pieces))]
		}
		fill := filler{values: map[string]string{"v": value + "."}}
		script := fill.shell("true # it's a comment\n" + `printf '%s|' {v} "\"{v}" '"{v}' "$(printf %s {v})" "$(printf %s '{v}')" \'{v}`)
		out, err := exec.Command("sh", "-c", script).Output()
		if want := fmt.Sprintf(`%[1]s.|"%[1]s.|"%[1]s.|%[1]s.|%[1]s.|'%[1]s.|`, value); err != nil || string(out) != want {
			t.Errorf("%s\ngot %q, %v; want %q", script, out, err, want)
		}
	}
}
