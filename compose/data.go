package compose

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/transfer"
	"github.com/fleet/fleet/internal/tree"
)

// checkContexts refuses a build that would get nothing.
func (p *Project) checkContexts() error {
	if p.options.Kept != nil { // nothing is built
		return nil
	}
	for _, used := range p.source.usedByService() {
		for _, context := range used.contexts {
			if _, isData := p.tree.InData(context.dir); isData {
				return hint.Usage(fmt.Errorf("the build context %s is in a folder of [data], which is never uploaded", context.dir),
					"build from another folder; the container gets the data as a mount")
			}
		}
	}
	return nil
}

// mountDataBelow gives a service the data folders that lie in a folder of the project which it mounts at target.
// It returns that folder's files, with a mount point for each.
func (d *Deployment) mountDataBelow(service node, name, target string, files []transfer.File) []transfer.File {
	for _, folder := range d.data {
		below, err := relative(name, folder.Name)
		if err != nil || !tree.Within(folder.Name, name) {
			continue
		}
		files = append(files, transfer.NewFolder(folder.Name))
		if !hasMountAt(service, path.Join(target, below)) {
			service.add("volumes", newBind(folder.Path, path.Join(target, below)))
		}
	}
	return files
}

// mountDataInWorkDir gives the service each data folder in the folder that it starts in.
// It needs the service's image.
func (d *Deployment) mountDataInWorkDir(ctx context.Context) error {
	if len(d.data) == 0 {
		return nil
	}
	service := d.target()
	image, err := docker.InspectImage(ctx, d.stage.Host.Conn, service.get("image").text())
	if err != nil {
		return err
	}
	workDir := cmp.Or(service.get("working_dir").text(), image.Config.WorkingDir, "/")
	for _, folder := range d.data {
		target := path.Join(workDir, folder.Name)
		holdsTarget := func(n node) bool { return mount{n}.readOnly() && tree.Within(target, mount{n}.target()) }
		switch {
		case hasMountAt(service, target):
		case slices.ContainsFunc(service.get("volumes").oneOrMany(), holdsTarget):
			d.warn("%s starts in a read-only mount, so it has no ./%s there; mount the project's %s in the compose file",
				d.project.options.Service, folder.Name, folder.Name)
		default:
			service.add("volumes", newBind(folder.Path, target))
		}
	}
	return nil
}
