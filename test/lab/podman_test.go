//go:build linux

package lab_test

import (
	"testing"

	"github.com/fleet/fleet/test/lab"
)

func TestRootlessPodmanGivesACard(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{Podman: true, PodmanAsDocker: true, Minors: []int{1, 0}})[0]
	run := "docker run --rm --init --device nvidia.com/gpu=" + host.UUID(0) + " lab/cuda ls /dev 2>&1 | grep -v '^Emulate' | grep -E 'nvidia[0-9]| '"
	equal(t, ssh("carol", host.Name, run), "nvidia1")
	host.Reset(t)
}
