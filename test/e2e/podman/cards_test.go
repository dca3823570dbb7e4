//go:build linux

package podman_test

import (
	"testing"

	"github.com/fleet/fleet/test/lab"
)

func TestSlicesAndAMD(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{Minors: []int{1, 0}, Slices: map[int][]string{0: {"3g.40gb", "1g.10gb"}}, AMD: 2, Podman: true})[0]
	alice := newProject(t, "alice", "cards", host)
	const tell = `echo $(find /dev -name 'nvidia[0-9]*' -o -name kfd -o -name 'renderD*' | sort) $FLEET_GPU_UUIDS`
	equal(t, "a slice", alice.OK(inImage(tell, "--gpu-model", "1g.10gb")...).Stdout, "/dev/nvidia1 "+host.UUID(3)+"\n")
	equal(t, "AMD's", alice.OK(inImage(tell, "--gpu-ids", "5")...).Stdout, host.RenderNode(5)+" /dev/kfd "+host.UUID(5)+"\n")
	equal(t, "no card", alice.OK(inImage(tell, "--no-gpu")...).Stdout, "\n")

	// The lab's Podman has runc, which keeps none of the login's groups.
	host.Run(t, "root", "chgrp docker /dev/kfd && chmod 660 /dev/kfd")
	alice.Fleet(inImage(tell, "--gpu-ids", "5")...).Exits(125).Says("could not open /dev/kfd", "install crun")
}
