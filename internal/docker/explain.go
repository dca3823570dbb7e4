package docker

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/hint"
)

func mentions(output string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(output, part) })
}

// ExplainStart turns what a failed start printed into an error with a next step.
func ExplainStart(output string) error {
	failed := fmt.Errorf("the container did not start:\n%s", output)
	switch {
	case mentions(output, "address pool"):
		return hint.With(failed, "the host has no room for another network: run 'docker network prune' there")
	case mentions(output, "port is already allocated", "address already in use"):
		return hint.With(failed, "choose another port with --port")
	case mentions(output, "error while creating mount source path"):
		return hint.With(failed, "Docker may not read that folder; on an NFS home, set remote_dir in fleet.toml to a local disk")
	}
	return hint.With(failed, "correct that, and try again")
}
