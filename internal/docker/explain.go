package docker

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/hint"
)

// InstallToolkit is the next step where LacksToolkit is true.
const InstallToolkit = "install the NVIDIA Container Toolkit (nvidia-container-toolkit) there, and restart Docker"

func mentions(output string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(output, part) })
}

// LacksToolkit reports whether a failed start's output shows that Docker cannot hand out cards.
func LacksToolkit(output string) bool {
	return mentions(output, "could not select device driver", "unknown or invalid runtime name: nvidia", "no known GPU vendor")
}

// ExplainStart turns what a failed start printed into an error with a next step.
func ExplainStart(output string) error {
	failed := fmt.Errorf("the container did not start:\n%s", output)
	switch {
	case LacksToolkit(output):
		return hint.With(errors.New("the host's Docker cannot give a container a GPU"), InstallToolkit)
	case mentions(output, "address pool"):
		return hint.With(failed, "the host has no room for another network: run 'docker network prune' there")
	case mentions(output, "port is already allocated", "address already in use"):
		return hint.With(failed, "choose another port with --port")
	case mentions(output, "error while creating mount source path"):
		return hint.With(failed, "Docker may not read that folder; on an NFS home, set remote_dir in fleet.toml to a local disk")
	}
	return hint.With(failed, "correct that, and try again")
}
