//go:build linux

package badhost_test

import (
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func awaitEnd(t *testing.T, host *lab.Host, command string) {
	t.Helper()
	user.Eventually(t, command+" has ended on "+host.Name, func() bool { return !isRunning(t, host, command) })
}

func isRunning(t *testing.T, host *lab.Host, command string) bool {
	t.Helper()
	return strings.Contains(host.Run(t, "root", "ps -eo args= | grep '^sleep' || :"), command)
}

func TestJobsAreServedWhileAHostHangs(t *testing.T) {
	t.Parallel()
	u, bad, good := startPair(t, smaller, smaller)
	u.OK("on", good.Name, "run", "-d", "--name", "exp", "--", "echo a line; sleep 7301")
	u.OK("on", bad.Name, "run", "-d", "--name", "exp", "--", "sleep 7302")
	u.OK("on", good.Name, "run", "-d", "--name", "first", "--", "sleep 7303")
	u.OK("on", bad.Name, "run", "-d", "--name", "second", "--", "sleep 7304")

	// The listing has a hang of its own: a host that wakes may serve a waiting stop before it.
	bad.HangLogins(t)
	listing := u.OnTerminal(never, "ps").Await("first")
	bad.Wake(t)
	listing.Wait().Exits(0).Says("second", "4 running")

	bad.HangLogins(t)
	reading := u.Start(never, "logs", "exp").Await("a line")
	byName := u.Start(never, "kill", "exp")
	awaitEnd(t, good, "sleep 7301")
	byNames := u.Start(never, "stop", "first", "second")
	awaitEnd(t, good, "sleep 7303")

	bad.Wake(t)
	reading.Wait().Exits(0)
	byNames.Wait().Exits(0).Says("stopped 2 jobs")
	byName.Wait().Exits(1).Says(bad.Name + " answered late")
	equal(t, "the late host's namesake runs", isRunning(t, bad, "sleep 7302"), "true")

	bad.HangHome(t)
	u.OK("on", good.Name, "run", "-d", "--", "sleep 7305")
	equal(t, "hosts", statuses(u.Fleet("--connect-timeout=6", "--json", "kill", "run").Exits(3)), "unreachable ok")
	equal(t, "the job runs", isRunning(t, good, "sleep 7305"), "false")
}

func TestAHungRankHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	u, bad, good := startPair(t, smaller, smaller)
	u.OK("run", "-d", "--nodes", "2", "--name", "pair", "--", "sleep 7306")
	bad.HangLogins(t)
	stop := u.Start(never, "on", good.Name, "kill", "pair")
	awaitEnd(t, good, "sleep 7306")
	bad.Wake(t)
	stop.Wait().Exits(0).Says("stopped 1 job")
	equal(t, "the other rank runs", isRunning(t, bad, "sleep 7306"), "false")
}
