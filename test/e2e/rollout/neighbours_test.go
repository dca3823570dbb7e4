//go:build linux

package rollout_test

import (
	"testing"

	"github.com/fleet/fleet/test/lab"
)

func TestColdRemovesOnlyTheRolloutsOwn(t *testing.T) {
	host := borrow(t, 1)[0]
	image := host.StartRegistry(t, lab.RegistryOptions{}).Address + "/bench:1"
	build(t, host, image, "lab/cuda", 10)
	host.Run(t, "root", "docker push "+image)
	u := newProject(t, "alice", idle, host)
	u.Write("docker/compose.yaml", "services:\n  tf:\n    image: "+image+"\n    init: true\n    command: sleep 1d\n")
	u.OK("deploy", "tf", "-n", "1", "--no-port")
	u.Fleet("rollout", "tf", "--image", image, "--cold").Exits(1).Says("alice_tf_notebook_0 uses")
	equal(t, "the deployed job runs", host.Run(t, "root", "docker inspect -f '{{.State.Running}}' alice_tf_notebook_0"), "true")
	u.Fleet("rollout", "tf", "--image", image, "--cold", "--from", host.Name).Exits(2).Says("shipped from")
}

func TestAnAdoptedContainerDoesNotComeBack(t *testing.T) {
	host := borrow(t, 1)[0]
	u := newProject(t, "alice", idle+"gpus = 1", host)
	for _, more := range []string{"--stop", "--volume=/dev:/hostdev"} {
		old := host.Run(t, "alice", "docker rm -f tf >/dev/null; docker run -d --init --restart=always --name tf --gpus all lab/cuda sleep 1d")
		result := u.OK("rollout", "tf", "--adopt", more)
		equal(t, "its restart policy after "+more, host.Run(t, "root", "docker inspect -f '{{.HostConfig.RestartPolicy.Name}}' "+old), "no")
		if more == "--volume=/dev:/hostdev" {
			result.Says("CUDA_VISIBLE_DEVICES")
		}
	}
}

func TestASwapWaitsForADockerThatIsAway(t *testing.T) {
	host := borrow(t, 1)[0]
	u := newProject(t, "alice", idle+"gpus = 1", host)
	u.OK("rollout", "tf")
	host.Before(t, "docker", `[ ! -e /tmp/away ] || { echo Cannot connect to the Docker daemon >&2; exit 1; }`)
	p := u.Start("rollout", "tf", "--ready", "test -e /up", "--ready-timeout", "1h").Await(": ready")
	host.Run(t, "root", "touch /tmp/away")
	p.Await("waiting for Docker")
	equal(t, "claimed meanwhile", claimed(t, host), "buuu")
	host.Run(t, "root", "rm /tmp/away; docker exec tf touch /up")
	p.Wait().Exits(0)
}
