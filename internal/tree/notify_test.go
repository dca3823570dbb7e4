package tree

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAConfigurationWithASecretStaysHere(t *testing.T) {
	for text, want := range map[string]Reason{
		"[notify]\nurl = 'x'\n":          Credentials,
		"\ufeff[ notify ]\r\nurl = 'x'":  Credentials,
		"a = 1\n  notify.url = 'x'\n":    Credentials,
		"\"notify\" = { url = 'x' }\n":   Credentials,
		"# [notify]\n# url = 'x'\n":      Credentials,
		"project = 'notify'\n[limits]\n": "",
		"# notify bob before a change\n": "",
	} {
		file := filepath.Join(t.TempDir(), "fleet.toml")
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		info, err := os.Stat(file)
		if err != nil {
			t.Fatal(err)
		}
		if got := whyPrivate(file, info); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
