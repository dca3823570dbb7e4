package cards_test

import (
	"fmt"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

const tellVariables = `echo "${ROCR_VISIBLE_DEVICES-unset}|${HIP_VISIBLE_DEVICES-unset}|${CUDA_VISIBLE_DEVICES-unset}"`

func TestAMD(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{AMD: 3, IntegratedGraphics: true, Docker: true, Compose: lab.ComposePlugin})[0]
	alice := newProject(t, "alice", host)
	alice.OK("availability").Says("0-2", "AMD MI210", "64G", "3 of 3 GPUs free")

	stop := host.StartProcess(t, "bob", 0, "", 5000)
	user.Eventually(t, "bob's process has its name", func() bool { return host.Command("root", "pgrep -u bob -x sleep").Run() == nil })
	holder := cardsOf(alice)[0].Holders[0]
	equal(t, "the holder", fmt.Sprintf("%s %.5s", holder.User, holder.Name), "bob sleep")
	equal(t, "a bare job", alice.OK("run", "--gpus", "2", "--", tellVariables).Stdout, host.UUID(1)+","+host.UUID(2)+"|0,1|0,1\n")
	equal(t, "one with no card", alice.OK("run", "--no-gpu", "--", tellVariables).Stdout, "|unset|\n")
	inImage := alice.OK("run", "--image", "lab/base", "--", "sh", "-c", "echo /dev/kf? /dev/dri/*; id -G | grep -ow 110")
	equal(t, "in an image", inImage.Stdout, "/dev/kfd "+host.RenderNode(1)+"\n110\n")
	stop()

	host.Run(t, "bob", "docker run -d --name held --device /dev/kfd --device "+host.RenderNode(1)+" lab/base sleep 1d")
	equal(t, "with a colleague's container", states(alice), "free busy free")
	alice.Write("docker/compose.yaml", "services:\n  train: {image: lab/base, init: true, command: sleep 1d, devices: [/dev/kfd, /dev/dri]}\n")
	alice.OK("deploy", "train", "--no-port").Says("2 jobs")
	equal(t, "a service's nodes", host.Run(t, "root", "docker exec alice_train_notebook_2 sh -c 'echo /dev/kf? /dev/dri/*'"), "/dev/kfd "+host.RenderNode(2))
	alice.OK("kill", "*")
	alice.OK("rollout", "tf", "--image", "lab/base", "--init", "--gpus", "2", "--", "sleep", "1d")
	equal(t, "after a rollout", states(alice), "busy busy busy")
	alice.OK("kill", "tf")
	host.Run(t, "bob", "docker rm -f held")

	host.Run(t, "root", "chmod 700 /sys/class/kfd/kfd/proc")
	equal(t, "with processes that cannot be read", states(alice), "unknown unknown unknown")
	host.Run(t, "root", "chmod 755 /sys/class/kfd/kfd/proc; chmod 660 "+host.RenderNode(2))
	alice.OK("availability").Says("2 of 3 GPUs free", "may not open "+host.RenderNode(2))
}

func TestBothVendorsOnOneHost(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1, AMD: 1, AMDPartitions: 4, IntegratedGraphics: true})[0]
	alice := newProject(t, "alice", host)
	host.StartProcess(t, "bob", 1, "", 5000)
	equal(t, "with a process on one partition", states(alice), "free busy free free free")
	equal(t, "on NVIDIA's", alice.OK("run", "--gpu-model", "nvidia", "--", tellVariables).Stdout, "|unset|0\n")
	// ROCm's number 0 is the integrated graphics.
	equal(t, "on partitions", alice.OK("run", "--gpus", "3", "--", tellVariables).Stdout, "2,3,4|0,1,2|\n")
	alice.Fleet("run", "--gpus", "4", "--", "true").Exits(4)
}

func TestIntegratedGraphicsAreNoCard(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{IntegratedGraphics: true})[0]
	newProject(t, "alice", host).OK("availability").Says("no GPUs")
}
