//go:build linux

package engines_test

import (
	"os"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

// With these minors card 1, the free one, has the node of bob's card 0.
var swapped = []int{1, 0}

const (
	wrongNode = "another GPU's /dev/nvidia0 in place of /dev/nvidia1"
	renewFile = "sudo nvidia-ctk cdi generate --output=" + lab.CDIPath
)

var deploy = []string{"deploy", "train", "-n", "1", "--no-port"}

// makeStale has the host follow a CDI file that is out of date, as Docker 29 does, and an older one whose toolkit is in CDI mode.
func makeStale(t *testing.T, host *lab.Host) {
	host.SetCDIMinors(t, swapped)
	if lab.DefaultDocker() != lab.Docker29 {
		host.SetHookMinors(t, swapped)
	}
}

// makeWrongUnseen has the host give the wrong node, with no file from which a login could know.
func makeWrongUnseen(t *testing.T, host *lab.Host) {
	makeStale(t, host)
	host.Run(t, "root", "chmod 600 "+lab.CDIPath)
}

func containers(t *testing.T, host *lab.Host, flags string) string {
	return host.Run(t, "root", "docker ps --format '{{.Names}}' "+flags)
}

func TestNoContainerGetsAColleaguesCard(t *testing.T) {
	hosts := lab.Start(t, lab.HostSpec{GPUs: 2, Docker: true, CDI: true, Compose: lab.ComposePlugin}, lab.HostSpec{GPUs: 3, Docker: true})
	host, sound := hosts[0], hosts[1]
	for name, test := range map[string]func(*testing.T, *user.User){
		"nothing runs under a stale file": func(t *testing.T, alice *user.User) {
			makeStale(t, host)
			alice.Fleet("run", "--image", "lab/cuda", "--volume", "/tmp:/host", "--", "touch", "/host/ran").Exits(125).Says(wrongNode, renewFile)
			alice.Fleet(deploy...).Exits(1).Says(wrongNode, renewFile)
			equal(t, "what has run", containers(t, host, "-a")+host.Run(t, "root", "find /tmp -name ran"), "")
		},
		"another host takes the job": func(t *testing.T, alice *user.User) {
			makeStale(t, host)
			// With less free memory and more jobs it comes second, whatever the load.
			sound.SetCard(t, 0, func(card *lab.Card) { card.MemoryMiB = 8192 })
			sound.StartProcess(t, "bob", 1, "train", 8000)
			sound.StartProcess(t, "bob", 2, "evaluate", 8000)
			ran := alice.OK("on", host.Name+","+sound.Name, "run", "--image", "lab/cuda", "--", "echo", "done").Says(wrongNode)
			equal(t, "its output", ran.Stdout, "done\n")
		},
		"a task waits, at no cost in retries": func(t *testing.T, alice *user.User) {
			makeStale(t, host)
			alice.Write("b.toml", "image = 'lab/cuda'\nnetwork = 'none'\ncommand = 'true'")
			alice.Start("batch", "b.toml").Await(renewFile).Signal(os.Kill).Wait()
			alice.OK("ps").Says("(1_waiting)")
			equal(t, "what has run", containers(t, host, "-a"), "")
		},
		"a rollout leaves the old container": func(t *testing.T, alice *user.User) {
			alice.OK("rollout", "tf")
			makeStale(t, host)
			alice.Fleet("rollout", "tf").Exits(1).Says(wrongNode, renewFile)
			equal(t, "the old one's cards", host.ContainerGPUs(t, "tf"), "[1]")
			makeWrongUnseen(t, host)
			alice.Fleet("rollout", "tf").Exits(1).Says(wrongNode, "the old one: ")
			equal(t, "what runs once the old one has lost its card", containers(t, host, ""), "")
		},
		"a container's own nodes are checked": func(t *testing.T, alice *user.User) {
			makeWrongUnseen(t, host)
			host.Run(t, "root", `printf 'FROM lab/cuda\nRUN rm /bin/ls /bin/sh\n' | docker build -q -t bare -`)
			alice.Fleet(deploy...).Exits(1).Says(wrongNode, "nvidia-ctk")
			alice.Fleet("run", "--image", "lab/cuda", "--", "sleep", "1d").Exits(125).Says(wrongNode)
			alice.Write("docker/compose.yaml", strings.Replace(service(""), "lab/cuda", "bare", 1))
			alice.Fleet(deploy...).Exits(1).Says(wrongNode)
			equal(t, "what is left", containers(t, host, "-a"), "")
		},
		"a privileged container has every node": func(t *testing.T, alice *user.User) {
			makeStale(t, host)
			alice.Write("docker/compose.yaml", service(", privileged: true"))
			alice.OK(deploy...)
		},
		"a node that the job has made does not count": func(t *testing.T, alice *user.User) {
			host.Before(t, "docker", `[ "$1" != exec ] || /usr/bin/docker exec "$3" mknod /dev/nvidia0 c 1 3`)
			defer host.Run(t, "root", "rm /usr/local/bin/docker")
			alice.OK(deploy...)
			equal(t, "its nodes", host.ContainerGPUs(t, containers(t, host, "")), "[0 1]")
		},
	} {
		t.Run(name, func(t *testing.T) {
			defer host.Reset(t)
			host.StartProcess(t, "bob", 0, "python", 8000)
			test(t, newProject(t, host))
		})
	}
}

func TestAStaleFileThatDockerDoesNotUseStopsNothing(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 2, DockerKind: lab.SystemDocker, CDI: true})[0]
	host.SetCDIMinors(t, swapped)
	ran := newProject(t, host).OK("run", "--image", "lab/cuda", "--", "ls /dev | grep '^nvidia[0-9]'")
	equal(t, "its node", ran.Stdout, "nvidia0\n")
}
