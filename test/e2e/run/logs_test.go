//go:build linux

package run_test

import (
	"testing"

	"github.com/fleet/fleet/test/lab"
)

func TestLogsFollowAContainerAndABareJobTogether(t *testing.T) {
	t.Parallel()
	alice := newProject(t, "alice", lab.Start(t, lab.HostSpec{GPUs: 2, Docker: true})...)
	alice.OK("run", "-d", "--no-upload", "--image", "lab/cuda", "--", "echo from a container; sleep 7010")
	alice.OK("run", "-d", "--no-upload", "--", "echo from a process; sleep 7011")
	following := alice.OnTerminal("logs", "-f").Await("from a process").Await("from a container")
	alice.OK("kill", "run")
	following.Wait().Exits(0)
}
