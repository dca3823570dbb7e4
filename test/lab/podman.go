package lab

import (
	"errors"
	"fmt"
	"strings"
	"sync"
)

// podmanShim is what the package podman-docker installs as docker.
const podmanShim = `#!/bin/sh
[ -e /etc/containers/nodocker ] || echo "Emulate Docker CLI using podman. Create /etc/containers/nodocker to quiet msg." >&2
exec /usr/bin/podman "$@"
`

// The lab's hosts have no systemd, crun refuses a machine with both kinds of cgroup, and
// each keeps its own images also where homes are shared.
const (
	podmanSettings = "[engine]\ncgroup_manager = \"cgroupfs\"\nevents_logger = \"file\"\nruntime = \"runc\"\n"
	podmanStorage  = "[storage]\ndriver = \"overlay\"\nrunroot = \"/run/containers\"\ngraphroot = \"/var/lib/containers/root\"\n" +
		"rootless_storage_path = \"/var/lib/containers/$USER\"\n"
)

// installPodman leaves the host the machine's Podman, set up for rootless use, if its spec asks for that.
func (h *Host) installPodman(files *tree) {
	if !h.spec.Podman {
		files.remove("/usr/bin/podman")
		return
	}
	if h.spec.PodmanAsDocker {
		files.write("/usr/bin/docker", podmanShim, 0o755, 0)
	}
	files.write("/etc/containers/containers.conf", podmanSettings, 0o644, 0)
	files.write("/etc/containers/storage.conf", podmanStorage, 0o644, 0)
	files.mount("tmpfs", "/var/lib/containers", "mode=755")
	var ranges strings.Builder
	for i, login := range logins {
		fmt.Fprintf(&ranges, "%s:%d:65536\n", login.name, (i+1)*100000)
		files.mkdir("/var/lib/containers/"+login.name, 0o700, login.id)
	}
	files.write("/etc/subuid", ranges.String(), 0o644, 0)
	files.write("/etc/subgid", ranges.String(), 0o644, 0)
	files.node("net/tun", 10, 200) // for a rootless container's network
}

// bootPodman gives each login the lab's images, since none can see another's.
func (h *Host) bootPodman() error {
	if err := buildImages(); err != nil {
		return err
	}
	errs := make([]error, len(logins))
	var loading sync.WaitGroup
	for i, login := range logins {
		loading.Go(func() { _, errs[i] = h.run(login.name, "podman load --quiet --input "+imageArchive) })
	}
	loading.Wait()
	return errors.Join(errs...)
}

// resetPodman removes the logins' containers.
func (h *Host) resetPodman(t T) {
	t.Helper()
	for _, login := range logins {
		h.Run(t, login.name, "podman rm --all --force --time 0")
	}
}
