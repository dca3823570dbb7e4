//go:build linux

package batch_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestTwoLoginsNeverShareACard(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 3})[0]
	const alone = `cd /tmp; set -- $(echo $CUDA_VISIBLE_DEVICES | tr , " "); [ $# = $N ] && mkdir "$@" && sleep 0.2 && rmdir "$@"`
	const command = "command = '" + alone + "'"
	alice := newProject(t, "alice", command+"\nenv = { N = 1 }"+numbers(12), host).Start("batch", "b.toml")
	bob := newProject(t, "bob", command+"\nenv = { N = 2 }\ngpus = 2"+numbers(6), host).Start("batch", "b.toml")
	carol := newProject(t, "carol", "", host)
	for range 2 {
		carol.OK("run", "--wait", "-e", "N=1", "--", alone)
	}
	alice.Wait().Exits(0).Says("12 done")
	bob.Wait().Exits(0).Says("6 done")
}

func TestDeployAndBatchKeepToTheirCards(t *testing.T) {
	t.Parallel()
	host := withOtherTools(t, lab.Start(t, dockerHost)[0])
	alice, bob := newProject(t, "alice", gated+numbers(4), host), newProject(t, "bob", "", host)
	bob.Write("compose.yaml", "services:\n  idle:\n    image: lab/base\n    network_mode: none\n    command: sleep 3600\n")
	bob.OK("deploy", "idle", "-n", "2")
	batch(alice, 0, "--detach")
	awaitStarts(t, host, 2)
	bob.Fleet("deploy", "idle").Exits(4)
	host.Run(t, "root", "touch /tmp/go")
	for _, task := range batch(alice, 0).Tasks {
		equal(t, task.Name+" had a card that bob has not", task.GPUs[0] >= 2, "true")
	}
}

func TestACardTakenBetweenTasksIsLeftAlone(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1})[0]
	alice := newProject(t, "alice", gated+numbers(2), host)
	batch(alice, 0, "--detach")
	awaitStarts(t, host, 1)
	leave := host.StartProcess(t, "bob", 0, "python", 300)
	host.Run(t, "root", "touch /tmp/go")
	awaitRecord(t, alice, 0)
	user.Eventually(t, "the worker has looked", func() bool { return status(alice).Tasks[1].Note == "no free GPU" })
	equal(t, "tasks", status(alice).states(), "d1 p0")
	leave()
	awaitStarts(t, host, 2)
}

func TestTasksShareACardOnlyWithEachOther(t *testing.T) {
	t.Parallel()
	host := withOtherTools(t, lab.Start(t, lab.HostSpec{GPUs: 2})[0])
	host.StartProcess(t, "bob", 0, "python", 300)
	alice := newProject(t, "alice", "per_gpu = 3\n"+strings.Replace(gated, "echo up", "echo $$ >/tmp/pid{n}; echo up", 1)+numbers(5), host)
	batch(alice, 0, "--detach")
	awaitStarts(t, host, 3)
	var pid int
	user.Eventually(t, "the task tells its pid", func() bool {
		_, err := fmt.Sscan(host.Run(t, "root", "cat /tmp/pid2 || :"), &pid)
		return err == nil
	})
	host.AddProcess(t, pid, 1, "python", 5000)
	host.Run(t, "root", "touch /tmp/go1")
	awaitStarts(t, host, 4)
	host.StartProcess(t, "bob", 1, "python", 300)
	host.Run(t, "root", "touch /tmp/go3")
	awaitRecord(t, alice, 2) // the note is there before that task ends, too
	user.Eventually(t, "the worker has looked", func() bool { return status(alice).Tasks[4].Note == "no free GPU" })
	equal(t, "tasks on the free card", strings.Count(fmt.Sprint(starts(t, host)), host.UUID(1)), "4")
	equal(t, "starts", len(starts(t, host)), "4")
}

func TestEditsOfFleetTomlAreFollowed(t *testing.T) {
	t.Parallel()
	hosts := lab.Start(t, lab.HostSpec{GPUs: 2}, lab.HostSpec{GPUs: 1})
	alice := newProject(t, "alice", gated+numbers(6), hosts[0])
	allow := func(cards string) string { return "[hosts." + hosts[0].Name + "]\nallow_gpus = " + cards }
	configure(alice, allow("[0]"), hosts[0])
	client := alice.Start("batch", "b.toml", "--json").Await("running n=1")
	configure(alice, allow("[0, "), hosts[0])
	client.Await("is ignored")
	alice.Write("fleet.toml", "")
	client.Await("is empty")
	configure(alice, allow("[1]"), hosts[0])
	client.Await("running n=2")
	configure(alice, allow("[1]"), hosts...)
	awaitStarts(t, hosts[1], 1)
	for _, host := range hosts {
		host.Run(t, "root", "touch /tmp/go")
	}
	for _, task := range user.Decode[document](client.Wait().Exits(0)).Tasks[1:] {
		equal(t, task.Name+" had the card that was taken away", task.GPUUUIDs[0] == hosts[0].UUID(0), "false")
	}
}

func TestALoadedHostIsWaitedFor(t *testing.T) {
	t.Parallel()
	alice := newProject(t, "alice", "command = 'true'", lab.Start(t, lab.HostSpec{GPUs: 1})...)
	unlimited := alice.Read("fleet.toml")
	alice.Write("fleet.toml", strings.Replace(unlimited, "memory = 100", "memory = 1", 1))
	client := alice.Start("batch", "b.toml").Await("they go on")
	user.Eventually(t, "the worker has looked", func() bool {
		note := status(alice).Tasks[0].Note
		return strings.HasPrefix(note, "memory use") && strings.HasSuffix(note, "is past the limit of 1 %")
	})
	alice.Write("fleet.toml", unlimited)
	client.Wait().Exits(0).Says("1 done")
}

func TestTasksThatTheFileHasLostDoNotStart(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1})[0]
	alice := newProject(t, "alice", gated+numbers(4), host)
	batch(alice, 0, "--detach")
	awaitStarts(t, host, 1)
	alice.Write("b.toml", gated+numbers(2))
	batch(alice, 0, "--detach")
	host.Run(t, "root", "touch /tmp/go")
	awaitQuiet(t, host)
	equal(t, "starts", len(starts(t, host)), "2")
	alice.Write("b.toml", gated+numbers(4))
	equal(t, "when they are back", batch(alice, 0).states(), "d1 d1 d1 d1")
}

func TestMaxGPUsHoldsOverAllHosts(t *testing.T) {
	t.Parallel()
	hosts := lab.Start(t, lab.HostSpec{GPUs: 4}, lab.HostSpec{GPUs: 4})
	alice := newProject(t, "alice", gated+numbers(8), hosts...)
	alice.Write("fleet.toml", alice.Read("fleet.toml")+maxGPUs)
	batch(alice, 0, "--detach")
	for _, host := range hosts {
		user.Eventually(t, "the worker is full", func() bool {
			return host.Run(t, "alice", "cat .fleet/*/v1/projects/*/*/batches/b/waiting || :") == "full"
		})
	}
	alice.OK("free").Says("5 of 8 GPUs free")
}

func TestASlowHostsTasksMove(t *testing.T) {
	t.Parallel()
	for _, mover := range []string{"client", "mesh", "home"} {
		t.Run(mover, func(t *testing.T) {
			t.Parallel()
			spec := lab.HostSpec{GPUs: 1}
			if mover == "home" {
				spec.SharedHome = "nfs"
			}
			hosts := lab.Start(t, spec, spec)
			slow, quick := hosts[0], hosts[1]
			alice := newProject(t, "alice", gated+numbers(8), hosts...)
			if mover == "mesh" {
				alice.OK("keys", "mesh")
			}
			batch(alice, 0, "--detach")
			awaitStarts(t, slow, 1)
			quick.Run(t, "root", "touch /tmp/go")
			if mover == "client" {
				awaitStarts(t, quick, 4)
				awaitQuiet(t, quick)
				equal(t, "with no client, each runs its own", []int{len(starts(t, slow)), len(starts(t, quick))}, "[1 4]")
				alice.Start("batch", "b.toml")
			}
			awaitStarts(t, quick, 7)
			awaitQuiet(t, quick)
			slow.Run(t, "root", "touch /tmp/go")
			awaitQuiet(t, slow)
			equal(t, "tasks", batch(alice, 0).states(), "d1 d1 d1 d1 d1 d1 d1 d1")
			equal(t, "starts", len(starts(t, slow))+len(starts(t, quick)), "8")
		})
	}
}

func TestAHostThatFailsEveryTaskUsesUpNoRetries(t *testing.T) {
	t.Parallel()
	hosts := lab.Start(t, lab.HostSpec{GPUs: 2}, lab.HostSpec{GPUs: 1})
	hosts[1].Run(t, "root", "touch /tmp/sound")
	// No task ends before the client has left, which would else move the rest after two failures.
	const command = "command = 'until [ -e /tmp/go ]; do sleep 0.1; done; test -e /tmp/sound'"
	alice := newProject(t, "alice", "retries = 1\n"+command+numbers(6), hosts...)
	batch(alice, 0, "--detach")
	for _, host := range hosts {
		host.Run(t, "root", "touch /tmp/go")
	}
	awaitQuiet(t, hosts[0])
	result := batch(alice, 0)
	equal(t, "warned", slices.ContainsFunc(result.Warnings, func(w string) bool { return strings.Contains(w, "failed all 4") }), "true")
}
