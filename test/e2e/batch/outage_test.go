//go:build linux

package batch_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func awaitNote(t *testing.T, u *user.User, task int, words string) {
	t.Helper()
	user.Eventually(t, "the status says "+words, func() bool { return strings.Contains(status(u).Tasks[task].Note, words) })
}

// No client is there while the host is in trouble.
func TestTasksWaitWhileADiskIsFullOrDockerIsAway(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1, Docker: true})[0]
	alice := newProject(t, "alice", "image = 'lab/base'\nnetwork = 'none'\nvolumes = ['/tmp:/tmp']\n"+gated+numbers(4), host)
	batch(alice, 0, "--detach")
	for i, disk := range []string{"/var/tmp", "/home"} {
		awaitStarts(t, host, i+1)
		free := host.FillDisk(t, disk)
		host.Run(t, "root", fmt.Sprint("touch /tmp/go", i+1))
		awaitNote(t, alice, 3, "the disk that holds "+disk)
		free()
	}

	// The fourth task has its card, and then finds no Docker.
	awaitStarts(t, host, 3)
	host.Before(t, "docker", `[ "$1" != create ] || [ -e /tmp/away ] || { : >/tmp/held; until [ -e /tmp/away ]; do sleep 0.05; done; }`)
	host.Run(t, "root", "touch /tmp/go")
	user.Eventually(t, "the third task is done", func() bool { return status(alice).states() == "d1 d1 d1 r1" })
	user.Eventually(t, "a container is to be made", func() bool { return host.Command("root", "test -e /tmp/held").Run() == nil })
	host.StopDocker(t)
	host.Run(t, "root", "touch /tmp/away")
	user.Eventually(t, "the start has failed", func() bool { return host.Run(t, "root", "pgrep -f 'docker creat[e]' || :") == "" })
	host.StartDocker(t)
	equal(t, "tasks", batch(alice, 0).states(), "d1 d1 d1 d1")
	equal(t, "starts", len(starts(t, host)), "4")

	host.StartProcess(t, "bob", 0, "python", 300)
	alice.Write("b.toml", strings.Replace(alice.Read("b.toml"), "4, ", "4, 5", 1))
	batch(alice, 0, "--detach")
	host.StopDocker(t)
	awaitNote(t, alice, 4, "Docker")
	host.FillDisk(t, "/home")
	equal(t, "a cancel on a full disk", batch(alice, 1, "--cancel").states(), "d1 d1 d1 d1 s0")
	awaitQuiet(t, host)
}

func TestALateHostThatHasTheBatchIsWaitedFor(t *testing.T) {
	t.Parallel()
	hosts := lab.Start(t, lab.HostSpec{GPUs: 1}, lab.HostSpec{GPUs: 1})
	old, added := hosts[0], hosts[1]
	alice := newProject(t, "alice", "command = 'echo {n} >>/tmp/starts'"+numbers(2), old)
	batch(alice, 0)
	if err := os.RemoveAll(alice.Path("results")); err != nil {
		t.Fatal(err)
	}
	configure(alice, "", hosts...)
	old.Before(t, "nvidia-smi", "sleep 6")
	equal(t, "tasks", batch(alice, 0).states(), "d1 d1")
	equal(t, "starts on the new host", starts(t, added), "[]")
}
