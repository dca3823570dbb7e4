//go:build linux

package queue

import "testing"

func TestACleanupRunsAsInALoginAndOffTheCommandLine(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("LC_ALL", "C")
	t.Setenv("FLEET_HELPER_LOGIN", "alice")
	trouble := cleanUp(`echo "$(grep -c hunter2 /proc/$$/cmdline) $# [$LC_ALL$FLEET_HELPER_LOGIN$FLEET_TEXT]"; exit 3`)
	if want := "cleanup failed with exit code 3: 0 0 []"; trouble != want {
		t.Errorf("got %q, want %q", trouble, want)
	}
}
