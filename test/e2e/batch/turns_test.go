//go:build linux

package batch_test

import (
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestSharingTasksFillACardAndAPauseHoldsTheRest(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1, MemoryMiB: 24 << 10})[0]
	command := strings.Replace(gated, "echo up {n}", "echo $XLA_PYTHON_CLIENT_PREALLOCATE", 1)
	alice, bob := newProject(t, "alice", "share = '6G'\npriority = 'high'\n"+command+numbers(5), host), newProject(t, "bob", "", host)
	alice.Fleet("batch", "b.toml", "--pause").Exits(2).Says("none of these hosts has the batch")
	client := alice.Start("batch", "b.toml")
	awaitStarts(t, host, 3)
	alice.OK("batch", "b.toml", "--pause").Says("is paused")
	client.Await("has been paused")
	host.Run(t, "root", "touch /tmp/go")
	client.Wait().Exits(1).Says("paused, with 2 tasks left")
	equal(t, "a waiting task", status(alice).Tasks[4].Note, "paused")
	alice.OK("ps").Says("paused")
	user.Eventually(t, "the ticket says so", func() bool { return strings.Contains(bob.OK("queue").Stdout, "paused") })
	bob.OK("run", "--", "true")
	equal(t, "starts", len(starts(t, host)), "3")

	alice.Write("b.toml", command+numbers(5))
	equal(t, "with other keys for the queue", batch(alice, 0).states(), "d1 d1 d1 d1 d1")
	equal(t, "what a sharer got", alice.Read("results/b/n=1/fleet.log"), "false\n")
}
