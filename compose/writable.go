package compose

import (
	"context"
	"os"

	"github.com/fleet/fleet/internal/transfer"
	"github.com/fleet/fleet/internal/workspace"
)

// openWritableBinds lets each service write to its copies of the project's files, whoever it runs as.
func (d *Deployment) openWritableBinds(ctx context.Context, imageUsers map[string]string) error {
	var paths []workspace.Writable
	for _, name := range d.running() {
		service := d.service(name)
		user := service.get("user").text()
		if user == "" {
			user = imageUsers[service.get("image").text()]
		}
		user = workspace.OtherUser(user)
		for _, volume := range service.get("volumes").oneOrMany() {
			bind := mount{volume}
			source, isCopy := d.project.fromHost(d.stage.FrozenDir(), bind.source())
			// Root may hand a folder that is open to all over to another user.
			if isCopy && !bind.readOnly() && (user != "" || isOpenFolder(d.project.local(source))) {
				paths = append(paths, workspace.Writable{Path: bind.source(), User: user})
			}
		}
	}
	return d.stage.MakeWritable(ctx, paths)
}

func isOpenFolder(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir() && transfer.LocalMode(info)&0o002 != 0
}
