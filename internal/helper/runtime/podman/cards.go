//go:build linux

package podman

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/fleet/fleet/internal/helper/cdi"
	"github.com/fleet/fleet/internal/helper/proc"
	"github.com/fleet/fleet/internal/helper/runtime"
	"github.com/fleet/fleet/internal/helper/runtime/docker"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
)

const (
	cdiKind        = "nvidia.com/gpu"
	defaultCDIFile = "/etc/cdi/nvidia.yaml"
	generateCDI    = "have the host's admin run 'sudo nvidia-ctk cdi generate --output=%s'"
)

// cardFlags returns those that give a container its cards.
func cardFlags(access job.Access) (flags []string) {
	ids := access.ToolkitIDs
	if access.IsOpen && len(ids) > 0 { // such a driver has one device for all cards
		ids = []string{"all"}
	}
	for _, id := range ids {
		flags = append(flags, "--device="+cdiKind+"="+id)
	}
	for _, device := range access.Devices {
		flags = append(flags, "--device="+device)
	}
	if len(access.Groups) > 0 { // a group of the host has no number in a rootless container
		flags = append(flags, "--group-add=keep-groups")
	}
	return flags
}

// checkNodes fails unless a container's process has exactly the nodes of its cards.
func checkNodes(pid int, access job.Access) error {
	nodes := slices.Concat(access.Nodes, access.OtherNodes)
	if len(nodes) == 0 || access.IsOpen {
		return nil
	}
	present, isSeen := docker.NodesOf(pid, nodes)
	if !isSeen {
		return hint.With(errors.New("the container's GPUs cannot be checked, since its process is closed to this login"),
			"take --user and --userns out of docker_args, or run the job bare")
	}
	mismatch := access.CompareNodes(present)
	if mismatch.IsZero() {
		return nil
	}
	err := fmt.Errorf("%w: Podman would give the container %s", runtime.ErrWrongCards, mismatch.Describe())
	if file, _ := cdi.Load(cdi.Dirs...).Stale(access); file != "" {
		return hint.With(fmt.Errorf("%w, since %s is out of date", err, file), generateCDI, file)
	}
	return hint.With(err, "take other devices out of docker_args and of the host's containers.conf")
}

// checkGroups fails if the login may open a card's node as a member of a group, and a container's process has lost that group.
func checkGroups(pid int, access job.Access) error {
	ofLogin, _ := os.Getgroups() // with none, nothing can be lost
	for _, device := range access.Devices {
		var node syscall.Stat_t
		if syscall.Stat(device, &node) != nil || node.Mode&syscall.S_IWOTH != 0 || int(node.Uid) == os.Getuid() {
			continue
		}
		if group := int(node.Gid); slices.Contains(ofLogin, group) && !proc.HasGroup(pid, group) {
			err := fmt.Errorf("the container could not open %s, since Podman's runtime drops the login's groups", device)
			return hint.With(hostFault{err}, "have the host's admin install crun, and make it the runtime in containers.conf")
		}
	}
	return nil
}

// A hostFault is an error of Podman's that is not the job's fault.
type hostFault struct{ error }

func (hostFault) Is(target error) bool { return target == runtime.ErrUnavailable }

// explain adds the cause and the cure to an error of Podman's that comes from how the host is set up.
func explain(err error, access job.Access) error {
	message := err.Error()
	switch {
	case len(access.ToolkitIDs) > 0 && (strings.Contains(message, "CDI device") || strings.Contains(message, "stat "+cdiKind)):
		err = fmt.Errorf("no CDI file that Podman can read names the GPU, or the file is out of date:\n%w", err)
		return hint.With(hostFault{err}, generateCDI+", which comes with the NVIDIA Container Toolkit, for Podman 4.1 or later",
			defaultCDIFile)
	case strings.Contains(message, "init binary") || strings.Contains(message, "catatonit"):
		return hint.With(hostFault{err}, "have the host's admin install catatonit, which Podman runs as a container's init")
	case strings.Contains(message, "slirp4netns") || strings.Contains(message, "could not find pasta"):
		return hint.With(hostFault{err}, "a rootless container's network takes passt or slirp4netns, and /dev/net/tun; ask the host's admin")
	case strings.Contains(message, "num_locks"):
		return hint.With(hostFault{err}, "Podman holds as many containers as it can; 'fleet clean' removes those of ended jobs")
	}
	return err
}
