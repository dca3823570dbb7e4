//go:build linux

package badhost_test

import (
	"testing"

	"github.com/fleet/fleet/internal/lab"
	"github.com/fleet/fleet/internal/lab/user"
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

	// Only the locked host has three cards, so the run waits for it.
	client := u.Start("--json", "run", "-d", "--gpus", "3", "--", "true")
	awaitLockWaiter(t, bad)
	release()
	equal(t, "hosts", statuses(client.Wait().Exits(0)), "ok skipped")
}

func awaitLockWaiter(t *testing.T, host *lab.Host) {
	t.Helper()
	user.Eventually(t, "a launch waits for the lock", func() bool { return host.Run(t, "root", "pgrep -U alice -f '^flock -w 90' || :") != "" })
}
