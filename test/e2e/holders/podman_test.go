//go:build linux

package holders_test

import (
	"testing"

	"github.com/fleet/fleet/test/lab"
)

func TestPodmansContainersHoldTheirCards(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{Minors: []int{3, 2, 1, 0}, Podman: true, PodmanAsDocker: true})[0]
	alice, carol := newProject(t, "alice", host), newProject(t, "carol", host)
	const carolsTraces = "find /home/carol /var/lib/containers/carol /tmp -user carol | sort; pgrep -lu carol 'podman|catatonit' || :"
	host.Run(t, "root", "pgrep -u carol | xargs -r kill -KILL; rm -rf /var/lib/containers/carol/* /home/carol/.local /tmp/*-2003")
	before := host.Run(t, "root", carolsTraces)
	equal(t, "with docker as Podman's shim", cards(alice), "free free free free")

	host.Run(t, "alice", "podman run -d --device nvidia.com/gpu=0"+idle)
	host.Run(t, "bob", "podman run -d --name plain --device /dev/nvidia2 --network host --stop-timeout 0 lab/base sleep 1d")
	host.Run(t, "bob", "podman run -d --privileged"+idle)
	host.Run(t, "bob", "podman run -d --name dcgm-exporter --device nvidia.com/gpu=all"+idle)
	equal(t, "for their owner", cards(alice), "alice bob free free")
	equal(t, "for a colleague", cards(carol), "alice bob free free")
	carol.OK("availability").Says("plain")
	equal(t, "what carol's looks have left", host.Run(t, "root", carolsTraces), before)

	host.Run(t, "alice", "podman save lab/base >/tmp/base.tar")
	host.Run(t, "root", "podman load </tmp/base.tar && podman run -d -v /dev/nvidia1:/dev/nvidia1"+idle)
	host.Run(t, "bob", "podman stop plain")
	equal(t, "with one of root's", cards(carol), "alice free root free")
}

func TestAContainerHoldsOnlyItsSlice(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{Minors: []int{3}, Slices: map[int][]string{0: {"3g.40gb", "2g.20gb", "1g.10gb"}}, Podman: true})[0]
	alice, bob := newProject(t, "alice", host), newProject(t, "bob", host)
	host.Run(t, "bob", "podman run -d --device nvidia.com/gpu="+host.UUID(2)+idle)
	equal(t, "for its owner", cards(bob), "unusable free bob free")
	equal(t, "for a colleague", cards(alice), "unusable free bob free")

	host.Run(t, "root", "rm -r /run/proc-driver/nvidia/capabilities")
	equal(t, "where the driver does not name the slices' nodes", cards(alice), "unusable bob bob bob")
}
