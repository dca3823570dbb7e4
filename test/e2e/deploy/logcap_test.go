//go:build linux

package deploy_test

import (
	"testing"

	"github.com/fleet/fleet/test/lab"
)

func TestAServicesLogIsCappedUnlessItSaysOtherwise(t *testing.T) {
	t.Parallel()
	onBothGenerations(t, func(t *testing.T, host *lab.Host) {
		alice := newProject(t, "alice", host)
		const service = "    image: lab/cuda\n    init: true\n    command: sleep 1d\n" + noNetwork
		alice.Write("docker/docker-compose.yml", "services:\n  plain:\n"+service+"  own:\n"+service+"    logging: {options: {max-size: 1g}}\n")
		for name, want := range map[string]string{"plain": "map[max-file:3 max-size:32m]", "own": "map[max-size:1g]"} {
			alice.OK("deploy", name, "--no-gpu", "--no-port")
			limits := host.Run(t, "root", "docker inspect -f '{{.HostConfig.LogConfig.Config}}' $(docker ps -lq)")
			equal(t, "the limits of "+name, limits, want)
		}
	})
}
