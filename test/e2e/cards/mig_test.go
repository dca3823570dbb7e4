package cards_test

import (
	"fmt"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/gpu"
	"github.com/fleet/fleet/test/lab/user"
)

func TestSlices(t *testing.T) {
	t.Parallel()
	spec := lab.HostSpec{
		Minors: []int{1, 0}, Slices: map[int][]string{0: {"3g.40gb", "2g.20gb", "1g.10gb"}}, Docker: true, Compose: lab.ComposePlugin,
	}
	host := lab.Start(t, spec)[0]
	alice := newProject(t, "alice", host)

	alice.OK("availability").Says("split", "by MIG, into 2-4", "A100-80GB MIG 2g.20gb", "4 of 4 GPUs free")
	slice := cardsOf(alice)[3]
	equal(t, "a slice", fmt.Sprint(slice.UUID, " ", slice.Slice, " ", slice.Parent), host.UUID(3)+" 0:1 "+host.UUID(0))

	stop := host.StartProcess(t, "bob", 3, "python", 5000)
	equal(t, "with a process on one slice", states(alice), "unusable free free busy free")
	stop()
	host.Run(t, "bob", "docker run -d --name held --gpus device=0:2 lab/cuda sleep 1d")
	equal(t, "with a container on one", states(alice), "unusable free free free busy")
	alice.OK("availability", "--probe", "exec").Says("3 of 4 GPUs free")
	host.Run(t, "bob", "docker rm -f held")

	const tell = "echo $CUDA_VISIBLE_DEVICES"
	equal(t, "a whole GPU beside slices, which CUDA numbers otherwise", alice.OK("run", "--", tell).Stdout, host.UUID(1)+"\n")
	equal(t, "the smallest that has the memory", alice.OK("run", "--gpu-memory", "16G", "--", tell).Stdout, host.UUID(3)+"\n")
	equal(t, "a slice of a GPU", alice.OK("run", "--gpu-ids", "0", "--", tell).Stdout, host.UUID(2)+"\n")
	inImage := alice.OK("run", "--gpu-model", "1g.10gb", "--image", "lab/cuda", "--", "sh", "-c", "echo $NVIDIA_VISIBLE_DEVICES /dev/nvidia?")
	equal(t, "in an image", inImage.Stdout, host.UUID(4)+" /dev/nvidia1\n")
	alice.Fleet("run", "--gpus", "2", "--", "true").Exits(4).Says("one MIG slice")

	alice.OK("deploy", "train", "--no-port")
	equal(t, "after a deploy", states(alice), "unusable busy busy busy busy")
	alice.OK("kill", "*_1", "*_3", "*_4")
	equal(t, "with one slice's container left", states(alice), "unusable free busy free free")
}

func TestASliceAndItsParentAreNeverBothGivenOut(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1, Slices: map[int][]string{0: {"3g.40gb", "3g.40gb"}}})[0]
	alice, bob := newProject(t, "alice", host), newProject(t, "bob", host)
	var slices []gpu.Slice
	join := func(card *lab.Card) { slices, card.Slices, card.MIG = card.Slices, nil, false }
	split := func(card *lab.Card) { card.Slices, card.MIG = slices, true }

	alice.OK("run", "--detach", "--name", "part", "--", "sleep 1d")
	equal(t, "as the released fleet sees it", states(bob.WithReleased()), "unusable")
	host.SetCard(t, 0, join)
	equal(t, "made whole under a job", states(bob), "busy")
	bob.Fleet("run", "--", "true").Exits(4)
	alice.OK("kill", "part")
	user.Eventually(t, "the GPU is free", func() bool { return states(bob) == "free" })

	alice.OK("run", "--detach", "--name", "whole", "--", "sleep 1d")
	host.SetCard(t, 0, split)
	equal(t, "split under a job", states(bob), "unusable busy busy")
	bob.Fleet("run", "--", "true").Exits(4)
}
