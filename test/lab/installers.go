package lab

import (
	"os"
	"path/filepath"
	"testing"
)

// Installer returns the path of uv or micromamba, which is the same on the client and on every host, and on nobody's PATH.
func Installer(t testing.TB, name string) string {
	t.Helper()
	Require(t)
	program := filepath.Join(filepath.Dir(toolsDir()), "installers", "bin", name)
	if _, err := os.Stat(program); err != nil {
		skip(t, notInstalledError(name+", which 'scripts/setup test' fetches,"))
	}
	return program
}
