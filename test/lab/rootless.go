package lab

import (
	_ "embed"
	"fmt"
)

//go:embed rootless.sh
var rootlessScript string

// StartRootlessDocker starts a dockerd of the login's own, with the lab's images and no network, and returns its address.
// The host needs Docker, and also Podman for its subordinate ids.
func (h *Host) StartRootlessDocker(t T, login string) (address string) {
	t.Helper()
	must(t, needPrograms("rootlesskit"))
	runtimeDir := fmt.Sprint("/run/user/", userID(login))
	h.Run(t, "root", fmt.Sprintf("install -d -m 755 /run/user && install -d -m 700 -o %s %s", login, runtimeDir))
	h.Run(t, login, "archive="+imageArchive+"\n"+rootlessScript)
	return "unix://" + runtimeDir + "/docker.sock"
}
