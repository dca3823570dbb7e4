package lab

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Installer returns the path of uv or micromamba, which is the same on the client and on every host, and on nobody's PATH.
func Installer(t testing.TB, name string) string {
	t.Helper()
	Require(t)
	program := filepath.Join(filepath.Dir(toolsDir()), "installers", "bin", name)
	if _, err := os.Stat(program); err != nil {
		skip(t, notInstalledError(name))
	}
	return program
}

// Program returns the path of the first of these that is on the client's PATH.
func Program(t testing.TB, names ...string) string {
	t.Helper()
	for _, name := range names {
		if program, err := exec.LookPath(name); err == nil {
			return program
		}
	}
	skip(t, notInstalledError(names[0]+", which 'scripts/setup test' installs,"))
	return ""
}
