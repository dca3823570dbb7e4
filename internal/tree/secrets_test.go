package tree

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestSecretsUnderOtherNames(t *testing.T) {
	key := "-----BEGIN RSA PRIVATE KEY-----\n" + strings.Repeat("A", 400)
	for name, c := range map[string]struct {
		text string
		want Reason
	}{
		"prod.env.bak": {"", EnvFile}, "secrets.env.local": {"", EnvFile}, "PROD.ENV": {"", EnvFile}, ".env.dist.local": {"", EnvFile},
		"aws.pem": {key, Credentials}, "ca.pem": {strings.Replace(key, "RSA PRIVATE KEY", "CERTIFICATE", 1), ""},
		"gym.env.py": {"", ""}, ".env.dist": {"", ""},
	} {
		local := filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(local, []byte(c.text), 0o600); err != nil {
			t.Fatal(err)
		}
		info, _ := os.Stat(local)
		if got := whyPrivate(local, info); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAVagueGlobInACopyNamesNoSecret(t *testing.T) {
	var named namedPaths
	named.addSources(".", "FROM a\nCOPY *rc .git* .[a-z]* /root/\n")
	for _, name := range []string{".netrc", ".git-credentials", ".git", ".env"} {
		if named.has(name) {
			t.Errorf("%s counts as named", name)
		}
	}
}

func TestAnEditorsCopyOfASecretIsOneToo(t *testing.T) {
	files := map[string]string{"fleet.toml": "[notify]\nurl = 'secret'\n", "tokens.txt": "x", "src/.main.py.swp": "x", "src/main.py~": "x"}
	copies := []string{
		"conf/.prod.env.swp", "conf/#prod.env#", "conf/prod.env___jb_tmp___", ".netrc.swp", ".netrc~", ".pgpass.swo",
		".fleet.toml.swp", "fleet.toml~", ".tokens.txt.swp", "keys/.deploy.swp",
	}
	for _, name := range copies {
		files[name] = "x"
	}
	tree := openProject(t, files)
	tree.MarkPrivate("tokens.txt", EnvFile)
	found, err := tree.Find(".")
	if err != nil {
		t.Fatal(err)
	}
	var others []string
	for _, file := range found {
		if !slices.Contains(ordinaryFiles, file.Name) {
			others = append(others, file.Name)
		}
	}
	if !slices.Equal(others, []string{"src/.main.py.swp", "src/main.py~"}) {
		t.Errorf("these go too: %q", others)
	}
}
