//go:build linux

package usage_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

// makeHuge gives files a size that nothing can read to its end. They take no room.
const makeHuge = "truncate -s 1T "

// underMemoryCap returns a host and a way to run fleet, where no process can have more than 512 MiB.
func underMemoryCap(t *testing.T) (host *lab.Host, u *user.User, fleet func(args ...string) user.Result) {
	t.Helper()
	if os.Getenv("FLEET_LAB_RACE") != "" {
		t.Skip("the race detector needs more memory")
	}
	const mostBytes = 512 << 20
	host = lab.Start(t, lab.HostSpec{GPUs: 1, RC: fmt.Sprint("ulimit -d ", mostBytes>>10)})[0]
	u = newUser(t, "alice", "vision", host)
	return host, u, func(args ...string) user.Result {
		t.Helper()
		return u.WithProgram("prlimit").Fleet(append([]string{fmt.Sprint("--data=", mostBytes), lab.Fleet(t)}, args...)...)
	}
}

func TestHugeFilesOfAnotherLoginArePassedOver(t *testing.T) {
	t.Parallel()
	host, _, fleet := underMemoryCap(t)
	bob := newUser(t, "bob", "speech", host)
	bob.OK("run", "--detach", "--name", "first", "--", "sleep", "600")
	bob.OK("run", "--queue", "--name", "second", "--", "true")
	user.Eventually(t, "bob's job has its sample", func() bool { return counts(ask(bob, "usage").Usage, "bob") == "1 rows: bob 1 1" })
	host.Run(t, "carol", "umask 0 && cd /var/tmp/fleet && mkdir -p ledgers histories && "+
		makeHuge+"tickets/000000000000 samples/carol ledgers/carol histories/carol")

	fleet("availability").Exits(0).Says("1 job of bob", "1 job waiting")
	fleet("queue").Exits(0).Says("second")
	equal(t, "usage", counts(user.Decode[document](fleet("usage", "--json").Exits(0)).Usage, "bob"), "1 rows: bob 1 1")
	fleet("run", "--queue", "--name", "third", "--", "true").Exits(0)
	bob.OK("kill", "first")
	fleet("wait", "third").Exits(0)
}

func TestAHugePolicyFileClosesTheHost(t *testing.T) {
	t.Parallel()
	host, _, fleet := underMemoryCap(t)
	host.Run(t, "root", makeHuge+"/etc/fleet.toml && chmod 644 /etc/fleet.toml")
	fleet("run", "--", "true").Exits(4).Says("/etc/fleet.toml cannot be read: it is larger than 64 KiB")
}

func TestHugeMetricsAreRefused(t *testing.T) {
	t.Parallel()
	_, u, fleet := underMemoryCap(t)
	u.Write("sweep.toml", "command = '"+makeHuge+"$FLEET_OUT/metrics.json # {n}'\n[matrix]\nn = [1]\n")
	fleet("batch", "sweep.toml", "--detach").Exits(0)
	fleet("wait", "sweep").Exits(0)
	fleet("results", "sweep").Exits(0).Says("metrics.json is larger than 1 MiB")
}
