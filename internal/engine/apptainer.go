package engine

import (
	"context"
	_ "embed"
	"errors"
	"fmt"

	"github.com/fleet/fleet/internal/apptainer"
	"github.com/fleet/fleet/internal/bootstrap"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
)

//go:embed clean_images.sh
var cleanImagesScript string

// newApptainer returns the engine that gets its images with requests like this one.
func newApptainer(request protocol.SIFRequest) Engine {
	return Engine{
		Runtime:     job.RuntimeApptainer,
		isInstalled: "find_apptainer",
		isUsable:    `timeout 60 "$apptainer" --version`,
		Inspect:     inspectInApptainer,
		Fetch: func(ctx context.Context, conn hostconn.Host, name string, log func(string)) (Image, error) {
			request := request
			request.Name = job.Text(name)
			return fetchWithApptainer(ctx, conn, request, log)
		},
		Check:        func(c job.Container) error { return apptainer.Check(c, nil) },
		ExplainStart: explainApptainer,
	}
}

// inspectInApptainer knows images only by their ids.
func inspectInApptainer(ctx context.Context, conn hostconn.Host, id string) (Image, error) {
	if !apptainer.IsID(id) {
		return Image{}, nil
	}
	text := `[ ! -e "$host_dir/$1" ] || echo there`
	out, err := conn.Run(ctx, conn.Script(sh.Script{Name: "the look for an image", Text: text, Args: []string{apptainer.File(".", id)}}))
	if err != nil || len(out) == 0 {
		return Image{}, err
	}
	return Image{ID: id}, nil
}

func fetchWithApptainer(ctx context.Context, conn hostconn.Host, request protocol.SIFRequest, log func(string)) (Image, error) {
	session, err := bootstrap.Start(ctx, conn, protocol.CommandSIF)
	if err != nil {
		return Image{}, err
	}
	defer session.Close()
	if err := bootstrap.Send(session, request); err != nil {
		return Image{}, err
	}
	for {
		reply, err := bootstrap.Receive[protocol.SIFReply](ctx, session)
		switch {
		case err != nil:
			return Image{}, err
		case reply.Failure != nil:
			return Image{}, reply.Failure.Err()
		case reply.ID != "":
			return Image{ID: reply.ID, Defaults: reply.Defaults, Warning: reply.Warning}, nil
		}
		log(string(reply.Line))
	}
}

func explainApptainer(output string) error {
	return hint.With(fmt.Errorf("the container did not start under Apptainer:\n%s", output), "correct that, and try again")
}

var errNoApptainer = hint.With(errors.New("the image is a file for Apptainer, which the host lacks"),
	"name an image of a registry, or leave the host out with 'excluding'")

// CleanImages removes the images that fleet has kept for Apptainer, if no name stands for them any more and no job has them.
func CleanImages(ctx context.Context, conn hostconn.Host) error {
	_, err := conn.Run(ctx, conn.Script(sh.Script{Name: "the removal of old images", Text: cleanImagesScript}))
	return err
}
