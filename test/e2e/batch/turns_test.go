//go:build linux

package batch_test

import (
	"fmt"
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

func TestAPauseNeedsNoHelperWhereTheBatchHasEnded(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1})[0]
	alice := newProject(t, "alice", "command = 'echo {n}'\n"+numbers(1), host)
	hasHelper := func() bool { return host.Run(t, "alice", "find .fleet -path '*/helper/*' -type f") != "" }
	batch(alice, 0)
	equal(t, "the helper is there", hasHelper(), "true")
	user.Eventually(t, "clean has removed the helper", func() bool {
		alice.OK("clean")
		return !hasHelper()
	})
	alice.OK("batch", "b.toml", "--pause")
	equal(t, "tasks", status(alice).states(), "d1")
}

// resuming ends well when it is asked to, and ends by itself once it has a checkpoint.
const resuming = `priority = "low"
outputs = ["notes"]
command = """echo attempt; echo one >>notes; echo one >>$FLEET_OUT/steps; [ ! -e $FLEET_CHECKPOINT/saved ] || exit 0
	trap 'touch $FLEET_CHECKPOINT/saved; exit 0' TERM; echo ready; while :; do sleep 0.1; done"""
`

func TestALowTaskYieldsAndGoesOnWhereItsCheckpointIs(t *testing.T) {
	t.Parallel()
	hosts := lab.Start(t, lab.HostSpec{GPUs: 1, Docker: true, Compose: lab.ComposePlugin}, lab.HostSpec{GPUs: 1})
	host := hosts[0]
	bob := newProject(t, "bob", "", host)
	for name, key := range map[string]string{"bare": "", "image": "image = 'lab/base'\n", "service": "service = 'work'\n"} {
		alice := newProject(t, "alice", key+resuming, host)
		alice.Write("fleet.toml", "project = '"+name+"'\n"+alice.Read("fleet.toml"))
		alice.Write("compose.yaml", "services:\n  work:\n    image: lab/base\n    network_mode: none\n")
		batch(alice, 0, "--detach")
		user.Eventually(t, "the task is ready", func() bool { return strings.Contains(alice.Fleet("logs", "b").Stdout, "ready") })
		bob.OK("hold", "--for", "1h")
		if name == "bare" {
			awaitRecord(t, alice, 0)
			alice.OK("on", host.Name+","+hosts[1].Name, "batch", "b.toml", "--detach")
			waiting := status(alice).Tasks[0]
			equal(t, "beside an idle host", waiting.State+" on "+waiting.Host, "pending on "+host.Name)
		}
		bob.OK("stop", "hold")
		equal(t, name+" task", batch(alice, 0).states(), "d2")
		equal(t, name+" results", alice.Read("results/b/b/notes")+alice.Read("results/b/b/steps"), "one\none\none\none\n")
		equal(t, name+" attempts in the log", strings.Count(alice.Read("results/b/b/fleet.log"), "attempt\n"), "2")
		if name == "bare" {
			alice.Fleet("clean", "--results").Exits(2).Says(".checkpoint/saved")
			alice.OK("fetch", "b")
			alice.OK("clean", "--results")
		}
	}
}

func TestAutoSharePacksByTheFirstTasksPeak(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1, MemoryMiB: 24 << 10})[0]
	const full = `[ {n} != 2 ] || ! mkdir /tmp/full || { echo CUDA out of memory; exit 1; }; echo $$ >/tmp/pid{n}; echo up`
	alice := newProject(t, "alice", "share = 'auto'\n"+strings.Replace(gated, "echo up", full, 1)+numbers(5), host)
	batch(alice, 0, "--detach")
	var pid int
	user.Eventually(t, "the task tells its pid", func() bool {
		_, err := fmt.Sscan(host.Run(t, "root", "cat /tmp/pid1 || :"), &pid)
		return err == nil
	})
	host.AddProcess(t, pid, 0, "python", 5000)
	equal(t, "starts while the first is measured", len(starts(t, host)), "1")
	user.Eventually(t, "three share the card, and the second waits to have it alone", func() bool {
		states := status(alice).states()
		return states == "r1 p1 r1 p0 p0" || states == "r1 p1 r1 r1 p0"
	})
	host.Run(t, "root", "touch /tmp/go")
	equal(t, "tasks", batch(alice, 0).states(), "d1 d2 d1 d1 d1")
}

func TestAHostsRulesKeepTasksAway(t *testing.T) {
	t.Parallel()
	hosts := lab.Start(t, lab.HostSpec{GPUs: 1}, lab.HostSpec{GPUs: 1})
	rule := func(host *lab.Host, text string) {
		host.Run(t, "root", "echo '"+text+"' >/etc/fleet.new && mv /etc/fleet.new /etc/fleet.toml")
	}
	rule(hosts[0], `max_time = "1h"`)
	rule(hosts[1], `drain = "repair"`)
	alice := newProject(t, "alice", "timeout = '2h'\n"+gated+numbers(6), hosts...)
	alice.Fleet("batch", "b.toml").Exits(4).Says("max_time in /etc/fleet.toml allows 1h", "drained by /etc/fleet.toml: repair")

	rule(hosts[0], "")
	client := alice.Start("batch", "b.toml", "--json")
	awaitStarts(t, hosts[0], 1)
	rule(hosts[0], `drain = "repair"`)
	client.Await("starts no more tasks")
	rule(hosts[1], "")
	hosts[1].Run(t, "root", "touch /tmp/go")
	awaitStarts(t, hosts[1], 5)
	hosts[0].Run(t, "root", "touch /tmp/go")
	equal(t, "tasks", user.Decode[document](client.Wait().Exits(0)).states(), "d1 d1 d1 d1 d1 d1")
}

func TestASecondSweepQueuesOnEachHostAndAnEmptyHostStandsBy(t *testing.T) {
	t.Parallel()
	hosts := lab.Start(t, lab.HostSpec{GPUs: 1}, lab.HostSpec{GPUs: 1})
	waitsOn := func(u *user.User, host *lab.Host) bool {
		return strings.Contains(u.OK("on", host.Name, "queue").Stdout, "alice_b")
	}
	bob, alice := newProject(t, "bob", gated+numbers(3), hosts[0]), newProject(t, "alice", gated+numbers(4), hosts...)
	batch(bob, 0, "--detach")
	awaitStarts(t, hosts[0], 1)
	alice.OK("keys", "mesh")
	batch(alice, 0, "--detach")
	equal(t, "the host of her second task", status(alice).Tasks[1].Host, hosts[0].Name)

	// Once that task is gone, her worker there waits for those of the other host.
	alice.OK("on", hosts[0].Name, "batch", "b.toml", "--cancel")
	awaitStarts(t, hosts[1], 1)
	user.Eventually(t, "a cancelled host has no ticket", func() bool { return !waitsOn(bob, hosts[0]) })
	alice.Write("b.toml", gated+"\n[matrix]\nn = [1, 3]")
	batch(alice, 0, "--detach")
	user.Eventually(t, "she has a ticket on both", func() bool { return waitsOn(bob, hosts[0]) && waitsOn(bob, hosts[1]) })
	user.Eventually(t, "ps says so", func() bool { return strings.Contains(alice.OK("ps").Stdout, "stands by") })
	alice.OK("stop", "b", "--yes")
	bob.OK("batch", "b.toml", "--cancel")
	for _, host := range hosts {
		awaitQuiet(t, host)
		equal(t, "starts", len(starts(t, host)), "1")
	}
}
