package container

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/hint"
)

// SnapCDIFile is where Docker's snap keeps its names for the cards.
const SnapCDIFile = "/var/snap/docker/current/etc/cdi/nvidia.yaml"

// SnapGPUCure is what lets Docker's snap give a card by its UUID. As installed it knows indexes, and only with --runtime nvidia.
const SnapGPUCure = "have the host's admin run 'sudo snap set docker nvidia-support.cdi.device-name-strategy=uuid', " +
	`set "default-runtime": "nvidia" in /var/snap/docker/current/config/daemon.json, and run 'sudo snap restart docker'`

// IsSnap reports whether the docker command at that path is the snap's.
func IsSnap(docker string) bool { return strings.HasSuffix(docker, "/snap/bin/docker") }

// CheckSnapReads fails for a folder that is closed to Docker's snap.
func CheckSnapReads(dir, home string) error {
	inHome, isInHome := strings.CutPrefix(dir+"/", strings.TrimSuffix(home, "/")+"/")
	isBelow := func(parent string) bool { return strings.HasPrefix(dir, parent) }
	if isInHome && !strings.HasPrefix(inHome, ".") || slices.ContainsFunc([]string{"/mnt/", "/media/", "/var/snap/docker/"}, isBelow) {
		return nil
	}
	return hint.With(fmt.Errorf("the host's Docker is the snap, which may not read %s", dir),
		`set remote_dir = "~/fleet" in fleet.toml: the snap reads a home, but not its dot folders`)
}
