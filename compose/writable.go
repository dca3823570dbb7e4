package compose

import (
	"context"
	_ "embed"
	"os"
	"strings"
	"time"

	"github.com/fleet/fleet/remote"
)

//go:embed writable.sh
var writableScript string

// openWritableBinds lets each service write to its copies of the project's files, whoever it runs as.
// The copies belong to the login, and the folders above them keep other logins out.
func (d *Deployment) openWritableBinds(ctx context.Context, imageUsers map[string]string) error {
	var args []string
	for _, name := range d.running() {
		service := d.service(name)
		user := service.get("user").text()
		if user == "" {
			user = imageUsers[service.get("image").text()]
		}
		user, _, _ = strings.Cut(user, ":")
		for _, volume := range service.get("volumes").oneOrMany() {
			bind := mount{volume}
			source, isCopy := d.project.fromHost(d.stage.FrozenDir(), bind.source())
			switch {
			case !isCopy || bind.readOnly():
			case user != "" && user != "0" && user != "root":
				args = append(args, bind.source(), user)
			case isOpenFolder(d.project.local(source)): // root may hand over to another user
				args = append(args, bind.source(), "")
			}
		}
	}
	if len(args) == 0 {
		return nil
	}
	_, err := d.stage.Host.Run(ctx, remote.Script{Name: "opening the mounts", Text: writableScript, Args: args, Timeout: time.Hour})
	return err
}

func isOpenFolder(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir() && remote.LocalMode(info)&0o002 != 0
}
