//go:build linux

package queue

import (
	"context"
	"fmt"
	"os"
	"strings"
	"syscall"

	"github.com/fleet/fleet/internal/helper/queue/store"
	"github.com/fleet/fleet/internal/helper/runtime/docker"
	"github.com/fleet/fleet/internal/helper/stage"
	"github.com/fleet/fleet/internal/helper/workdir"
	"github.com/fleet/fleet/internal/spool"
)

// addCode keeps an upload, and finds out what its tasks need to know of this host.
func addCode(ctx context.Context, s *store.Spool, upload spool.Code) (err error) {
	if err := stage.Keep(upload.Stage, upload.Image); err != nil {
		return err
	}
	umask := syscall.Umask(0o077) // it can only be read by setting it
	syscall.Umask(umask)
	code := store.Code{Frozen: upload.Stage.FrozenDir(), User: fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid()), Umask: umask}
	if upload.Engine == "" {
		err = askDocker(ctx, upload, &code)
	} else {
		code.Image = upload.ImageID
		err = code.NoteEngine(upload.Engine)
	}
	if err != nil {
		return err
	}
	if upload.KeepInputs {
		if err := workdir.Copy(code.Frozen, code.InputsDir()); err != nil {
			return err
		}
	}
	if err := code.NoteData(upload.Data); err != nil {
		return err
	}
	return s.AddCode(upload.ID, code)
}

// askDocker adds the image's id, and the user that writes files of the login's.
func askDocker(ctx context.Context, upload spool.Code, code *store.Code) (err error) {
	if upload.Image != "" {
		code.Image, err = docker.Call(ctx, "image", "inspect", "--format", "{{.ID}}", upload.Image)
		if err != nil {
			return err
		}
	}
	if upload.InContainers {
		options, err := docker.Call(ctx, "info", "--format", "{{.SecurityOptions}}")
		if err != nil {
			return err
		}
		if strings.Contains(options, "rootless") {
			code.User = "0:0"
		}
	}
	return nil
}
