package compose

import (
	"context"
	"errors"
	"strings"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
)

// Keep makes the image and what the service mounts outlast Close, and returns the folder that holds it.
func (d *Deployment) Keep(ctx context.Context, batch string) (dir string, err error) {
	if err := d.checkLaterStart(); err != nil {
		return "", err
	}
	return d.stage.FrozenDir(), d.stage.Keep(ctx, "batch-"+job.Slug(batch), d.target().get("image").text())
}

// checkLaterStart refuses a service that could not start once the stage has gone, and the secrets in it.
func (d *Deployment) checkLaterStart() error {
	if text, err := d.document.encode(); err != nil || strings.Contains(text, d.stage.Dir()) {
		return hint.With(errors.New("the service needs a secret or config file of the project, which does not stay on a host"),
			"pass it as a variable, or name a file that lies on the hosts")
	}
	return nil
}
