package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/hint"
)

func TestWhatEnvironmentAndDataRefuse(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
	for text, key := range map[string]string{
		"environment.from = 'uv.lock'\nenvironment.setup = 'make'": "environment.setup",
		"environment.from = 'poetry.lock'":                         "environment.from",
		"environment.from = '../uv.lock'":                          "environment.from",
		"environment.files = ['a']":                                "environment.files",
		"environment.source = [' ']":                               "environment.source",
		"data.a = 'scratch'":                                       "data.a",
		"data.a = '/scratch/$USER'":                                "data.a",
		"data.a = '/'":                                             "data.a",
		"data.'../a' = '/x'":                                       "data.../a",
		"data.'.' = '/x'":                                          "data..",
		"data.'results/a' = '/x'":                                  "data.results/a",
		"data.a = '/x'\ndata.'a/b' = '/y'":                         "data.a/b",
		"data.a = '/x'\ndeploy.outputs = ['a/made']":               "data.a",
		"data.'./a/' = '~/x/'\ndata.'b/c' = '/y'":                  "",
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, FileName), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := Load(dir, "")
		if key == "" && err != nil || key != "" && (!hint.IsUsage(err) || !strings.Contains(err.Error(), ": "+key+" has")) {
			t.Errorf("%s: got %v, want the key %q refused", text, err, key)
		}
	}
}
