//go:build linux

package docker

import (
	"context"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/helper/cdi"
	"github.com/fleet/fleet/internal/helper/runtime"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
)

// lookTimeout ends a look into a container.
const lookTimeout = 30 * time.Second

// alwaysThere is a node of every container. A look that misses it has not worked.
const alwaysThere = "/dev/null"

// CheckCDI fails if a stale CDI file would give a container of image other nodes than those of its cards. Nothing of the image runs.
func CheckCDI(ctx context.Context, image string, access job.Access) error {
	file, mismatch := cdi.Load(cdi.Dirs...).Stale(access)
	if file == "" || access.IsOpen {
		return nil
	}
	// Whether Docker goes by the file depends on its version, its PATH and the toolkit's settings.
	isRefuted, err := refute(ctx, image, access, mismatch)
	if isRefuted || err != nil {
		return err
	}
	return hint.With(fmt.Errorf("%w: %s is out of date, and gives a container %s", runtime.ErrWrongCards, file, mismatch.Describe()),
		"have the host's admin run 'sudo nvidia-ctk cdi generate --output=%s'", file)
}

// CheckNodes fails if a container that runs has other nodes than those of its cards.
// One that has ended holds no card, and passes.
func CheckNodes(ctx context.Context, details Details, access job.Access) error {
	nodes := slices.Concat(access.Nodes, access.OtherNodes)
	if len(nodes) == 0 || access.IsOpen || details.SeesEveryCard() || !details.State.Running {
		return nil
	}
	present, isSeen := presentNodes(ctx, details, nodes)
	mismatch := access.CompareNodes(present)
	if !isSeen || mismatch.IsZero() {
		return nil
	}
	// NVIDIA's libraries make nodes that the container may not open, and a sandbox hides those that it has.
	if isRefuted, _ := refute(ctx, details.Image, access, mismatch); isRefuted {
		return nil
	}
	return hint.With(fmt.Errorf("%w: the container got %s", runtime.ErrWrongCards, mismatch.Describe()),
		"have the host's admin renew the CDI file with 'sudo nvidia-ctk cdi generate --output=FILE', or reinstall the NVIDIA Container Toolkit")
}

// NodesOf returns those of the nodes that a container's process has. Only root and the container's own user may look.
func NodesOf(pid int, nodes []string) (present []string, isSeen bool) {
	for _, node := range append(slices.Clone(nodes), alwaysThere) {
		if _, err := os.Stat(path.Join("/proc", strconv.Itoa(pid), "root", node)); err == nil {
			present = append(present, node)
		}
	}
	return present, slices.Contains(present, alwaysThere)
}

// presentNodes returns those of the nodes that a running container has, by the quickest way that works.
func presentNodes(ctx context.Context, details Details, nodes []string) (present []string, isSeen bool) {
	if present, isSeen := NodesOf(details.State.Pid, nodes); isSeen {
		return present, true
	}
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	asked := append(slices.Clone(nodes), alwaysThere)
	output := combinedOutput(ctx, slices.Concat([]string{"exec", "--", details.ID, "ls", "-d"}, asked)...)
	present = strings.Split(output, "\n")
	if slices.Contains(present, alwaysThere) {
		return present, true
	}
	present = nil
	for _, node := range nodes {
		output := combinedOutput(ctx, "exec", "--", details.ID, node)
		isThere, isTold := toldOfNode(output, node)
		if !isTold {
			return nil, false
		}
		if isThere {
			present = append(present, node)
		}
	}
	return present, true
}

// refute reports whether a new container of these cards is without the mismatch. It fails only if Docker cannot start any just now.
func refute(ctx context.Context, image string, access job.Access, mismatch job.NodeMismatch) (bool, error) {
	for _, node := range slices.Concat(mismatch.Foreign, mismatch.Missing) {
		// With an empty fleet.job, an image made by docker commit does not pass for its job.
		args := []string{"run", "--rm", "--network=none", "--label=fleet.job=", "--entrypoint=" + node}
		for _, variable := range access.ContainerEnv(false) {
			args = append(args, "--env="+variable)
		}
		_, err := Call(ctx, slices.Concat(args, cardArgs(access), []string{"--", image})...)
		if err == nil || runtime.IsHostFault(err) {
			return false, err
		}
		isThere, isTold := toldOfNode(err.Error(), node)
		if !isTold || isThere != slices.Contains(access.Nodes, node) {
			return false, nil
		}
	}
	return true, nil
}

// toldOfNode reads why a node could not be run as a program. That tells whether it is there, and needs nothing of the image.
func toldOfNode(output, node string) (isThere, isTold bool) {
	_, reason, _ := strings.Cut(strings.ToLower(output), strings.ToLower(node))
	switch {
	case strings.Contains(reason, "no such file"):
		return false, true
	case strings.Contains(reason, "permission denied"):
		return true, true
	}
	return false, false
}
