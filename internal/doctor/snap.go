package doctor

import (
	"context"

	"github.com/fleet/fleet/internal/container"
)

// checkSnapFolder fails if Docker is the snap, and may not read the uploads.
func (c *checker) checkSnapFolder(ctx context.Context) error {
	found, err := c.ask(ctx, `echo "docker $(command -v docker)"`)
	c.isSnap = container.IsSnap(found.First("docker"))
	if err != nil || !c.isSnap {
		return err
	}
	found, err = c.ask(ctx, `echo "dir $(realpath -m "$host_dir")"; echo "home $(realpath ~)"`)
	if err != nil {
		return err
	}
	return container.CheckSnapReads(found.First("dir"), found.First("home"))
}

// checkSnapToolkit stands in for checkToolkit, since the snap brings a toolkit of its own.
func (c *checker) checkSnapToolkit(ctx context.Context) Check {
	names, err := c.try(ctx, "grep", "-q", "name: .*GPU-", container.SnapCDIFile)
	switch {
	case err != nil:
		return checkOf(err)
	case names.ExitCode != 0:
		return failure("Docker is the snap, which does not know the GPUs by their UUIDs", container.SnapGPUCure)
	case c.docker.First("default") != "nvidia":
		return warning("Docker is the snap, which may give GPUs only under its nvidia runtime", container.SnapGPUCure)
	}
	return checkOf(nil)
}
