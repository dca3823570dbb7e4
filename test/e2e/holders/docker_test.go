//go:build linux

package holders_test

import (
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

const idle = " --network none --stop-timeout 0 lab/base sleep 1d"

func TestSeveralDaemons(t *testing.T) {
	t.Parallel()
	hosts := lab.Start(t, lab.HostSpec{Minors: []int{2, 0, 1}, Docker: true, Podman: true}, lab.HostSpec{GPUs: 3, Docker: true})
	host, other := hosts[0], hosts[1]
	alice, bob := newProject(t, "alice", host), newProject(t, "bob", host)
	rootless := host.StartRootlessDocker(t, "alice")
	host.Run(t, "alice", "docker -H "+rootless+" run -d --name alice_idle --device /dev/nvidia0"+idle)
	host.Run(t, "bob", "docker run -d --name bob_idle --gpus device=0"+idle)
	equal(t, "beside a rootless daemon that is not her context", cards(alice), "bob alice free")
	equal(t, "beside a colleague's rootless daemon", cards(bob), "bob alice free")

	host.Run(t, "alice", "docker context create own --docker host="+rootless+" && docker context use own")
	host.Before(t, "docker", `[ "$1" != ps ] || echo ps >>/tmp/asked-$USER`)
	equal(t, "with it as her context", cards(alice), "bob alice free")
	equal(t, "daemons asked", host.Run(t, "root", "wc -l </tmp/asked-alice"), "2")

	other.Run(t, "bob", "docker run -d --gpus device=2"+idle)
	other.Run(t, "root", "setsid -f busybox nc -ll -p 2375 -e docker system dial-stdio </dev/null >/dev/null 2>&1")
	host.Run(t, "alice", "docker context create far --docker host=tcp://"+other.Addr+":2375 && docker context use far")
	user.Eventually(t, "the other host answers", func() bool { return host.Command("alice", "docker ps").Run() == nil })
	equal(t, "with another host as her context", cards(alice), "bob alice free")
	alice.Fleet("doctor").Exits(1).Says("docker context use default")

	host.Run(t, "bob", `setsid -f podman system service --time 0 unix:///tmp/podman.sock </dev/null >/dev/null 2>&1
		docker context create podman --docker host=unix:///tmp/podman.sock && docker context use podman`)
	user.Eventually(t, "Podman's socket answers", func() bool { return host.Command("bob", "docker ps").Run() == nil })
	host.Run(t, "bob", "podman run -d --name bob_pod --device nvidia.com/gpu=2"+idle)
	equal(t, "with Podman's socket as his context", cards(bob), "bob alice bob")

	host.StopDocker(t)
	equal(t, "with the system's daemon off", cards(bob), "free alice bob")
}

func TestARestartOfDockerdFreesNoCard(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1, Docker: true})[0]
	alice := newProject(t, "alice", host)
	host.Run(t, "bob", "docker run -d --name bob_server --restart always --gpus device=0"+idle)
	alice.OK("run", "--queue", "--", "true")

	host.InterruptDocker(t)
	equal(t, "while it is away", cards(alice), "unknown")
	alice.OK("availability").Says("may be restarting")
	host.StartDocker(t)
	equal(t, "when it is back", cards(alice), "bob")
	alice.OK("ps").Says("pending")

	host.StopDocker(t)
	alice.OK("wait", "run", "--timeout", "1m")
}
