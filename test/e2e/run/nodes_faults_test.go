//go:build linux

package run_test

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

// gatedDocker holds each "docker start" up until the host has /tmp/go.
const gatedDocker = `[ "$1" != start ] || { touch /tmp/starting; until [ -e /tmp/go ]; do sleep 0.1; done; rm /tmp/starting /tmp/go; }`

func TestNoContainerRankIsLeftBehind(t *testing.T) {
	t.Parallel()
	spec := lab.HostSpec{GPUs: 1, Docker: true}
	hosts := lab.Start(t, spec, spec)
	alice, bob := newProject(t, "alice", hosts...), newProject(t, "bob", hosts...)
	run := func(name string, args ...string) *user.Process {
		args = append([]string{"run", "--nodes", "2", "--name", name, "--image", "lab/cuda", "--volume", "/tmp:/tmp"}, args...)
		return alice.Start(append(args, "--", "trap exit TERM; echo up $NODE_RANK; until [ -e /tmp/fail ]; do sleep 0.1; done; rm /tmp/fail; exit 7")...)
	}

	client := run("unkept").Await("up 0").Await("up 1")
	user.Eventually(t, "the supervisor has settled", func() bool { return processes(t, hosts[0], "docker wait") != "0" })
	hosts[0].Run(t, "root", "kill -KILL $(pgrep -u alice -f '^fleet-helper --helper supervise') $(pgrep -u alice -f '^docker wait')")
	user.Eventually(t, "the client no longer waits for the claim", func() bool { return processes(t, hosts[0], "flock") == "0" })
	hosts[1].Run(t, "root", "touch /tmp/fail")
	client.Wait().Exits(7)
	equal(t, "without a supervisor", states(alice, "unkept"), "0 stopped, 1 failed")

	run("halved", "-d").Wait().Exits(0)
	bob.OK("on", hosts[0].Name, "kill", "halved", "--all-users", "--yes").Says("its ranks on the other hosts may run on")
	alice.OK("ps").Says("rank 0 of halved has stopped, and other ranks still run")
	alice.OK("kill", "halved").Omits("may run on")

	hosts[1].Before(t, "docker", gatedDocker)
	breakStart := func(name string, fault func(*user.Process)) user.Result {
		client := run(name)
		user.Eventually(t, "only rank 0 has started", func() bool {
			return hosts[0].Run(t, "root", "docker ps -q") != "" && hosts[1].Run(t, "root", "find /tmp -name starting") != ""
		})
		fault(client)
		user.Eventually(t, "rank 0 is taken back", func() bool { return hosts[0].Run(t, "root", "docker ps -q") == "" })
		hosts[1].Run(t, "alice", "touch /tmp/go")
		result := client.Wait()
		equal(t, name, states(alice, name), "0 stopped, 1 stopped")
		return result
	}
	breakStart("interrupted", func(client *user.Process) { client.Signal(syscall.SIGINT) }).Exits(130)
	breakStart("cut", func(*user.Process) { hosts[1].Run(t, "root", "kill -KILL $(pgrep -u alice -f '^sshd')") }).Exits(125).Says("not every rank could start")
	alice.OK("free").Says("2 of 2 GPUs free")
}

func TestANamesakeOfARankIsNoPeer(t *testing.T) {
	t.Parallel()
	hosts := lab.Start(t, lab.HostSpec{GPUs: 1}, lab.HostSpec{GPUs: 1}, lab.HostSpec{})
	first, peer, namesake := hosts[0], hosts[1], hosts[2]
	alice := newProject(t, "alice", hosts...)
	alice.OK("keys", "mesh")
	plan := func() user.Result { return alice.OK("run", "--nodes", "2", "--dry-run", "--", "true") }
	plan().Omits("cannot log in")

	// Lab hosts share a kernel, so until it gets a boot id of its own the namesake passes for the peer.
	namesake.Run(t, "root", "hostname "+peer.Run(t, "root", "hostname"))
	first.Run(t, "alice", fmt.Sprintf(`sed -i '1i HostName %s\nHostKeyAlias namesake' .ssh/config && ssh -o StrictHostKeyChecking=accept-new %s true`, namesake.Addr, peer.Name))
	plan().Omits("cannot log in")
	namesake.Run(t, "root", "cat /proc/sys/kernel/random/uuid >/run/boot && chmod 644 /run/boot && mount --bind /run/boot /proc/sys/kernel/random/boot_id")
	plan().Says("cannot log in to the other ranks")
}
