package tree

import (
	"os"
	"path/filepath"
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
