package starter

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/config"
)

func TestAnImportLoadsAsTheScriptReadsIt(t *testing.T) {
	for yaml, want := range map[string]string{
		"host: [a, b]":                           "[a b] -1 [] always",
		"host: a\ngpus: ''\nnopull: yes":         "[a] 0 [] missing",
		"host: [a, bob@b]\nuser: root@\ngpus: 2": "[root@a bob@b] 2 [] always",
		"host: [a]\ngpus: '\"device=1,3\"'":      "[a] -1 [1 3] always",
		"host: [a]\nhost: [07]\ngpus:":           "[07] -1 [] always",
	} {
		script, err := parseScript(yaml+"\ncontainer_name: tf.2\nscripts_dir: /a \"b\"\\c", nil)
		if err != nil {
			t.Fatalf("%q: %v", yaml, err)
		}
		text, err := script.Config()
		dir := t.TempDir()
		t.Setenv("HOME", dir)
		if failed := os.WriteFile(filepath.Join(dir, config.FileName), []byte(text), 0o600); err != nil || failed != nil {
			t.Fatal(err, failed)
		}
		config, err := config.Load(dir, "")
		if err != nil {
			t.Fatalf("%v\n%s", err, text)
		}
		r := config.Rollouts["tf.2"]
		if got := fmt.Sprint(config.Groups["machines"], r.GPUs, r.GPUIDs, " ", r.Pull); got != want || r.Volumes[0] != `/a "b"\c:/scripts` {
			t.Errorf("%q: got %s and %s, want %s", yaml, got, r.Volumes[0], want)
		}
	}
}

func TestWhatCannotBeImportedIsNamed(t *testing.T) {
	for yaml, want := range map[string]string{
		"":                                "lists no host",
		"- a":                             "not a start_containers.yaml",
		"host: [a]\nimage: x":             "line 2: the script has no key image",
		"host: [a]\ngpus: [1]":            "gpus has the wrong form",
		"host: [a]\ngpus: device=GPU-5a1": "gpus has a value",
		"host: [a]\nnopull: maybe":        "nopull has a value",
		"host: [a]\nscripts_dir: ./x":     "a folder has a value",
		"host: [-oX]":                     "starts with a dash",
	} {
		if _, err := parseScript(yaml, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", yaml, err, want)
		}
	}
}
