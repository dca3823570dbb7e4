package engine

import (
	"context"

	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
)

var dockerEngine = Engine{
	Runtime: job.RuntimeDocker,
	// Podman's shim answers to the name too, and so does its socket.
	isUsable:     `_out=$(timeout 10 docker version 2>&1) && case $_out in *[Pp]odman*) false ;; *Server:*) ;; *) false ;; esac`,
	Inspect:      inspectInDocker,
	Fetch:        pullIfMissing(inspectInDocker, pullWithDocker),
	Check:        honoursAll,
	ExplainStart: docker.ExplainStart,
}

func inspectInDocker(ctx context.Context, conn hostconn.Host, name string) (Image, error) {
	image, err := docker.InspectImage(ctx, conn.Conn, name)
	return Image{ID: image.ID, User: image.Config.User}, err
}

func pullWithDocker(ctx context.Context, conn hostconn.Host, name string, log func(string)) error {
	return docker.Pull(ctx, conn.Conn, name, log)
}
