//go:build linux

package batch_test

import (
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestCleanLeavesTheCodeOnAHostThatMayYetGetTasks(t *testing.T) {
	t.Parallel()
	hosts := lab.Start(t, lab.HostSpec{GPUs: 1}, lab.HostSpec{GPUs: 1})
	slow, late := hosts[0], hosts[1]
	free := late.StartProcess(t, "bob", 0, "python", 8000)
	alice := newProject(t, "alice", gated+numbers(2), hosts...)
	alice.Write("code", "only in the project")
	client := alice.Start("batch", "b.toml", "--json")
	awaitStarts(t, slow, 1)
	equal(t, "jobs on the idle host", user.Decode[document](alice.OK("on", late.Name, "ps", "--json")).Hosts[0].Jobs, "[]")

	alice.OK("on", late.Name, "clean")
	late.Run(t, "root", "touch /tmp/go")
	free()
	user.Eventually(t, "a task has moved", func() bool { return late.Run(t, "alice", "find .fleet -name fleet.log") != "" })
	slow.Run(t, "root", "touch /tmp/go")
	equal(t, "tasks", user.Decode[document](client.Wait().Exits(0)).states(), "d1 d1")

	user.Eventually(t, "clean removes the code of the ended batch", func() bool {
		alice.OK("on", late.Name, "clean")
		return late.FilesHolding(t, "only in the project") == ""
	})
}

// The task starts after clean has listed the jobs, and before it removes anything.
func TestCleanLeavesWhatABatchHasBegunToUseMeanwhile(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1})[0]
	alice := newProject(t, "alice", gated+numbers(1), host)
	alice.Write("code", "only in the project")
	host.Run(t, "root", "touch /tmp/go1")
	batch(alice, 0)
	awaitQuiet(t, host)
	host.Before(t, "cat", `case $1 in */manifest) : >/tmp/held && until [ -e /tmp/on ]; do sleep 0.05; done ;; esac`)
	clean := alice.Start("clean", "--results", "--yes")
	user.Eventually(t, "clean reads a manifest", func() bool { return host.Command("root", "test -e /tmp/held").Run() == nil })
	alice.Write("b.toml", gated+numbers(3))
	batch(alice, 0, "--detach")
	awaitStarts(t, host, 2)

	host.Run(t, "root", "touch /tmp/on")
	clean.Wait().Exits(1).Says("under way")
	host.Run(t, "root", "touch /tmp/go")
	equal(t, "tasks", batch(alice, 0).states(), "d1 d1 d1")
}

func TestCleanLeavesNoFileForEachTaskOfACancelledBatch(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1})[0]
	alice := newProject(t, "alice", gated+numbers(4), host)
	host.Run(t, "root", "touch /tmp/go1")
	batch(alice, 0, "--detach")
	awaitStarts(t, host, 2)
	equal(t, "after the cancel", batch(alice, 0, "--cancel").states(), "d1 s1 s0 s0")
	awaitQuiet(t, host)
	alice.OK("clean", "--results", "--yes")
	equal(t, "files of tasks", host.Run(t, "alice", "find .fleet -path '*/batches/*' -name '00-*'"), "")
	equal(t, "after the clean", status(alice).states(), "d1 s1 s0 s0")

	host.Run(t, "root", "touch /tmp/go")
	equal(t, "after a resume", batch(alice, 1).states(), "d1 s1 d1 d1")
	equal(t, "starts", len(starts(t, host)), "4")
}
