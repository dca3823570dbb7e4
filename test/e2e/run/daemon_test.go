//go:build linux

package run_test

import (
	"testing"

	"github.com/fleet/fleet/test/lab"
)

func TestAStoppedDockerIsMentionedOnlyWhereItMatters(t *testing.T) {
	t.Parallel()
	const warning = "the Docker daemon is not running"
	host := lab.Start(t, lab.HostSpec{GPUs: 1, Docker: true})[0]
	host.StopDocker(t)
	alice := newProject(t, "alice", host)
	for _, line := range [][]string{{"availability"}, {"run", "-d", "--", "sleep 7200"}, {"ps"}, {"logs", "run"}, {"kill", "run"}, {"fetch"}, {"clean"}} {
		alice.OK(line...).Omits("Docker")
	}
	alice.Fleet("stop", "web").Says(warning)
	alice.Write("compose.yaml", "services: {}\n")
	alice.OK("ps").Says(warning)
}
