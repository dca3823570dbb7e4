package workspace

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/bootstrap"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/lines"
)

// logTail is how many lines of a failed build are shown.
const logTail = 20

// Render has the host's Compose render a project from the files that UploadSource sent.
func (s *Stage) Render(ctx context.Context, render protocol.Render) (rendered protocol.Rendered, err error) {
	err = s.helper.do(ctx, call{name: "compose config", timeout: 2 * time.Minute, order: protocol.Order{Render: &render}, result: &rendered})
	return rendered, err
}

// StartDependencies starts services of a rendered project.
func (s *Stage) StartDependencies(ctx context.Context, wanted protocol.Dependencies) (started protocol.DependenciesStarted, err error) {
	order := protocol.Order{Dependencies: &wanted}
	err = s.helper.do(ctx, call{name: "starting dependencies", timeout: 30 * time.Minute, order: order, result: &started})
	return started, err
}

// FindImages returns those of names that the host has.
func (s *Stage) FindImages(ctx context.Context, names ...string) (users protocol.ImageUsers, err error) {
	if len(names) == 0 {
		return nil, nil
	}
	order := protocol.Order{FindImages: names}
	err = s.helper.do(ctx, call{name: "docker image inspect", timeout: time.Minute, order: order, result: &users})
	return users, err
}

// PruneImagesAtClose is for an image that came to the host by other means than Build.
func (s *Stage) PruneImagesAtClose(ctx context.Context) error {
	return s.helper.do(ctx, call{name: "noting the images", timeout: time.Minute, order: protocol.Order{PruneImages: true}})
}

// Build builds one image from the files that UploadBuild sent. With withAgent it gets the
// user's ssh agent, in a second session, so that the host has that no longer than the build lasts.
func (s *Stage) Build(ctx context.Context, build protocol.Build, withAgent bool, log io.Writer) (built protocol.Built, err error) {
	helper := s.helper
	if withAgent {
		session, err := bootstrap.StartWithAgent(ctx, s.Host, protocol.CommandStage)
		if err != nil {
			return built, err
		}
		defer session.Close()
		helper = &helperSession{session: session}
		if _, err := helper.request(ctx, protocol.StageRequest{Visit: &s.folders}); err != nil {
			return built, err
		}
	}
	err = helper.do(ctx, call{name: "build", order: protocol.Order{Build: &build}, log: log, result: &built})
	return built, err
}

// ImageLabel marks a project's images with its Key, so that they can be pruned and nobody else's.
const ImageLabel = "fleet.image"

// A BuildError is the end of a failed build's log.
type BuildError struct{ LastLines []string }

func (e *BuildError) Error() string { return strings.Join(e.LastLines, "\n") }

// BuildImage builds the Dockerfile in dir, below BuildDir, as image. A failed build is a *BuildError.
func (s *Stage) BuildImage(ctx context.Context, image, dir string, onLine func(string)) error {
	tail := lines.Tail{Keep: logTail}
	log := lines.NewWriter(func(line string) {
		tail.Add(line)
		onLine(line)
	})
	args := []string{"--force-rm", "--label", fmt.Sprintf("%s=%s", ImageLabel, s.Key), "--tag", image, dir}
	built, err := s.Build(ctx, protocol.Build{Args: args}, false, log)
	log.Flush()
	if err == nil && built.Failed {
		return &BuildError{tail.Lines}
	}
	return err
}
