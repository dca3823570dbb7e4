package ranks

import (
	"testing"

	"github.com/fleet/fleet/gpuprobe"
)

func TestTheMasterGetsTheOnlyFreePort(t *testing.T) {
	const free = firstMasterPort + 7
	var snapshot gpuprobe.Snapshot
	for port := firstMasterPort; port < firstMasterPort+masterPorts; port++ {
		if port != free {
			snapshot.Ports = append(snapshot.Ports, port)
		}
	}
	if got := chooseMasterPort(snapshot); got != free {
		t.Errorf("got port %d, want %d", got, free)
	}
}
