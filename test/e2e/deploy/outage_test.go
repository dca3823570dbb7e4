//go:build linux

package deploy_test

import (
	"testing"

	"github.com/fleet/fleet/test/lab"
)

func TestContainersThatOutliveDockerdLeaveNoCardFree(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 2, Docker: true})[0]
	alice := newProject(t, "alice", host)
	host.StopDocker(t)
	equal(t, "with no dockerd and no container", states(alice), "ff")

	host.Run(t, "root", `sed -i '1a "live-restore": true,' /etc/docker/daemon.json`)
	host.StartDocker(t)
	host.Run(t, "bob", "docker run -d --network none --gpus device=0 lab/base sleep 1d")
	host.StopDocker(t)
	equal(t, "with a container that goes on", states(alice), "??")
}
