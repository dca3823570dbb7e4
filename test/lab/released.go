package lab

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

var copyReleased = sync.OnceValues(func() (string, error) {
	built := filepath.Join(toolsDir(), "fleet-released")
	if _, err := os.Stat(built); err != nil {
		return "", notInstalledError("the released fleet, which 'scripts/setup test' builds,")
	}
	path := filepath.Join(binDir, "fleet-released")
	// Not written by this process, whose children could hold it open and so keep it from running.
	_, err := output(exec.Command("cp", built, path))
	return path, err
})

// Released returns the path of the released fleet, whose stored data every later one must open.
func Released(t T) string {
	t.Helper()
	need(t)
	path, err := copyReleased()
	must(t, err)
	return path
}
