//go:build linux

package badhost_test

import (
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestWorkGoesPastAHeldLaunchLock(t *testing.T) {
	t.Parallel()
	u, bad, good := startPair(t, larger, smaller)
	release := bad.HoldLaunchLock(t)
	equal(t, "run", statuses(u.OK("--json", "run", "-d", "--", "true").Says("held its launch lock")), "skipped ok")
	equal(t, "run --nodes", statuses(u.OK("--json", "run", "-d", "--nodes", "1", "--", "true").Says("held its launch lock")), "skipped ok")
	addBatch(u, "", "true")
	equal(t, "tasks", tasks(u.OK("--json", "batch", "b.toml")), eachDoneOnce)
	equal(t, "starts on the good host", starts(good), "123456")

	u.Write("one.toml", "command = 'touch /tmp/detached'\n")
	u.OK("batch", "one.toml", "--detach")
	awaitFile(t, good, "/tmp/detached")

	// Only the locked host has three cards, so the run waits for it.
	client := u.Start("--json", "run", "-d", "--gpus", "3", "--", "true")
	awaitLockWaiter(t, bad)
	release()
	equal(t, "hosts", statuses(client.Wait().Exits(0)), "ok skipped")
}

func awaitLockWaiter(t *testing.T, host *lab.Host) {
	t.Helper()
	user.Eventually(t, "a launch waits for the lock", func() bool {
		const openFiles = "for pid in $(pgrep -U alice -x fleet-helper); do ls -l /proc/$pid/fd; done 2>/dev/null || :"
		return strings.Contains(host.Run(t, "alice", openFiles), "/var/tmp/fleet/launch")
	})
}

func TestRanksGoPastAHeldLaunchLockAndAHungHost(t *testing.T) {
	t.Parallel()
	u, locked, good := startPair(t, larger, smaller)
	others := lab.Start(t, larger, smaller)
	defer locked.HoldLaunchLock(t)()
	others[0].HangLogins(t)
	set := strings.Join([]string{locked.Name, others[0].Name, good.Name, others[1].Name}, ",")
	u.Start(never, "on", set, "run", "-d", "--nodes", "2", "--", "touch", "/tmp/rank")
	awaitFile(t, good, "/tmp/rank")
	awaitFile(t, others[1], "/tmp/rank")
	equal(t, "a rank ran on the locked host", exists(locked, "/tmp/rank"), "false")
}
