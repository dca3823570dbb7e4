//go:build linux

package podman_test

import (
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestHostsWithDifferentEngines(t *testing.T) {
	t.Parallel()
	// carol may not use the first one's Docker.
	hosts := lab.Start(t, lab.HostSpec{Minors: []int{1, 0}, Docker: true, Podman: true}, lab.HostSpec{Minors: []int{1, 0}, Podman: true})
	both, podman := hosts[0], hosts[1]
	newProject(t, "alice", "mesh", both, podman).OK("keys", "mesh")
	t.Run("the choice", func(t *testing.T) {
		const script = "ls /.dockerenv /run/.containerenv 2>/dev/null || :"
		equal(t, "alice's", newProject(t, "alice", "choice", both).OK(inImage(script, "--no-gpu")...).Stdout, "/.dockerenv\n")
		equal(t, "carol's", newProject(t, "carol", "choice", both).OK(inImage(script, "--no-gpu")...).Stdout, "/run/.containerenv\n")
	})
	t.Run("tasks move", func(t *testing.T) { tasksMove(t, both, podman) })
	t.Run("ranks", func(t *testing.T) { aFailedRankEndsTheOthers(t, both, podman) })
	t.Run("what takes Docker", func(t *testing.T) { whatTakesDocker(t, both, podman) })
	t.Run("CDI", func(t *testing.T) { badCDIFiles(t, podman) })
}

const tasks = `image = 'lab/cuda'
network = 'none'
volumes = ['/tmp:/host']
command = '''until [ -e /host/go ]; do sleep 0.1; done; touch ~/.written
echo $(ls /.dockerenv /run/.containerenv 2>/dev/null) $HOME $(ls /dev | grep -c 'nvidia[0-9]') >$FLEET_OUT/seen'''
gpus = 2
[matrix]
n = [1, 2, 3, 4]
`

func tasksMove(t *testing.T, slow, quick *lab.Host) {
	alice := newProject(t, "alice", "tasks", slow, quick)
	alice.Write("b.toml", tasks)
	alice.OK("batch", "b.toml", "--detach")
	quick.Run(t, "root", "touch /tmp/go")
	user.Eventually(t, "the quick host has run all but one", func() bool {
		return quick.Run(t, "alice", "find .fleet -name seen -user alice | wc -l") == "3"
	})
	slow.Run(t, "root", "touch /tmp/go")
	alice.OK("batch", "b.toml").Says("4 done")
	seen := ""
	for _, n := range "1234" {
		seen += alice.Read("results/b/n=" + string(n) + "/seen")
	}
	equal(t, "under Docker", strings.Count(seen, "/.dockerenv /home/alice 2\n"), "1")
	equal(t, "under Podman", strings.Count(seen, "/run/.containerenv /home/alice 2\n"), "3")
	equal(t, "containers", containers(t, quick, "alice", "tasks"), "0")
}

func aFailedRankEndsTheOthers(t *testing.T, docker, podman *lab.Host) {
	alice := newProject(t, "alice", "ranks", docker, podman)
	for name, mark := range map[string]string{"docker": "/.dockerenv", "podman": "/run/.containerenv"} {
		gate := "/tmp/fail-" + name
		script := "until [ -e " + gate + " ]; do sleep 0.1; done; [ ! -e " + mark + " ] || exit 3; exec sleep 7013"
		alice.OK(inImage(script, "-d", "--nodes", "2", "--name", name, "--volume", "/tmp:/tmp")...)
		docker.Run(t, "root", "touch "+gate)
		podman.Run(t, "root", "touch "+gate)
		alice.Fleet("wait", name, "--timeout", "2m").Omits("the time is up")
		alice.OK("ps", name, "--json").Says(`"state":"failed"`, `"state":"stopped"`)
	}
}

func whatTakesDocker(t *testing.T, source, host *lab.Host) {
	alice := newProject(t, "alice", "compose", host)
	alice.Write("docker/compose.yaml", "services:\n  train: {image: lab/cuda}\n")
	alice.Write("b.toml", "service = 'train'\ncommand = 'true'\n[matrix]\nn = [1]\n")
	for _, args := range [][]string{{"deploy", "train"}, {"rollout", "web", "--image", "lab/base"}, {"batch", "b.toml"}} {
		alice.Fleet(args...).Says("has Podman", "run --image")
	}
	alice.Fleet("ship", "lab/base", "--from", source.Name).Exits(1).Says("has Podman", "| ssh "+host.Name+" podman load")

	host.Run(t, "bob", "mkdir -p .config/containers; echo broken >.config/containers/storage.conf")
	newProject(t, "bob", "broken", host).Fleet(inImage("true")...).Says("no Docker is installed, and podman fails", "toml")
}

func badCDIFiles(t *testing.T, host *lab.Host) {
	alice := newProject(t, "alice", "cdi", host)
	run := inImage("touch /host/ran", "--gpu-ids", "0", "--volume", "/tmp:/host")
	host.SetCDIMinors(t, []int{0, 1})
	alice.Fleet(run...).Exits(125).Says("another GPU's /dev/nvidia0 in place of /dev/nvidia1", "cdi generate --output="+lab.CDIPath)
	host.Run(t, "root", "rm "+lab.CDIPath)
	alice.Fleet(run...).Exits(125).Says("no CDI file", "nvidia-ctk cdi generate")
	equal(t, "what ran", host.Run(t, "root", "ls /tmp/ran 2>/dev/null || :"), "")
	equal(t, "containers", containers(t, host, "alice", "cdi"), "0")
	alice.OK("free").Says("2 of 2 GPUs free")
}
