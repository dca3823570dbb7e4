package batch

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/fleet/fleet/compose"
	"github.com/fleet/fleet/internal/clock"
	"github.com/fleet/fleet/internal/engine"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/spool"
	"github.com/fleet/fleet/internal/transfer"
	"github.com/fleet/fleet/internal/workload"
	"github.com/fleet/fleet/internal/workspace"
)

// prepare gives the host today's code, and its image.
func (s *batchHost) prepare(ctx context.Context) error {
	file, code := s.batch.file, s.batch.code
	s.step("upload")
	stage, err := s.openCode(ctx, s.session.Name.Key())
	if err != nil {
		return err
	}
	if file.Build == "" {
		defer stage.Leave()
	} else {
		defer clock.CleanUp(ctx, stage.Close)
	}
	if _, err := s.makeEnvironment(ctx, stage); err != nil {
		return err
	}
	var (
		image      string
		deployment *compose.Deployment
		upload     = spool.Code{ID: code.codeID, InContainers: file.inContainers(), Data: code.data}
	)
	switch {
	case file.Service != "":
		deployment, err = s.prepareService(ctx)
	case file.Build != "":
		image, err = s.buildImage(ctx, stage)
	case file.Image != "":
		image = file.Image
		err = s.fetchImage(ctx, &upload)
	}
	if err != nil {
		return err
	}
	upload.Stage = *stage.Spec("batch-" + job.Slug(file.Name))
	upload.Image = image
	upload.KeepInputs = file.submission != nil && file.Retries > 0
	if err := s.ask(ctx, &spool.Orders{Code: &upload}); err != nil {
		return err
	}
	s.batch.change(func() {
		s.codeIDs[code.codeID] = true
		s.deployment = deployment
	})
	return nil
}

// fetchImage has the host's engine get the file's image, and adds to upload what the host cannot ask Docker.
func (s *batchHost) fetchImage(ctx context.Context, upload *spool.Code) error {
	chosen, image, err := s.getImage(ctx, nil)
	if !chosen.IsDocker() {
		upload.Engine, upload.ImageID = chosen.Runtime, image.ID
	}
	return err
}

// getImage is for a cluster too, which loads these modules.
func (s *batchHost) getImage(ctx context.Context, modules []string) (engine.Engine, engine.Image, error) {
	file := s.batch.file
	chosen, image, err := workload.FetchImage(ctx, s.handle(), s.host, *file.Container(file.Image), modules)
	if image.Warning != "" {
		s.batch.change(func() { s.warn(image.Warning) })
	}
	return chosen, image, err
}

func (s *batchHost) prepareService(ctx context.Context) (*compose.Deployment, error) {
	service := workload.Service{Project: s.batch.code.service}
	prepared, err := service.Open(ctx, s.handle(), s.host, s.session.Name.Person())
	if err != nil {
		return nil, err
	}
	defer clock.CleanUp(ctx, prepared.Deployment.Close)
	mounted, err := prepared.Keep(ctx, s.batch.file.Name)
	if err != nil {
		return nil, err
	}
	s.batch.change(func() { s.warnings = append(s.warnings, prepared.Warnings...) })
	return prepared.Deployment, s.ask(ctx, &spool.Orders{Protect: []string{mounted}})
}

// buildImage builds the folder that the file names, unless the host has an image of the same files.
func (s *batchHost) buildImage(ctx context.Context, stage *workspace.Stage) (image string, err error) {
	file, files := s.batch.file, s.batch.code.context
	image = fmt.Sprintf("localhost/fleet/%s/batch-%s:%s", stage.Key, job.Slug(file.Name), digestFiles(files))
	present, err := stage.FindImages(ctx, image)
	if err != nil || len(present) > 0 {
		return image, err
	}
	files = slices.DeleteFunc(slices.Clone(files), func(f transfer.File) bool { return f.Path == "." })
	if _, err := stage.UploadBuild(ctx, files, s.uploaded); err != nil {
		return "", err
	}
	err = stage.BuildImage(ctx, image, path.Join(stage.BuildDir(), file.Build), s.handle().Log("build"))
	if _, failed := errors.AsType[*workspace.BuildError](err); failed {
		err = fmt.Errorf("the build of %s failed:\n%w", file.Build, err)
		return "", hint.With(err, "correct that, and run the batch again; -v shows the whole log")
	}
	return image, err
}

// tell shows what a host is doing, until the tasks' progress takes over.
func (b *batch) tell(event hosts.Event) {
	if !b.following.Load() {
		b.pool.Options.Progress(event)
	}
}

// handle returns the host as the fan-out knows it, with no connection.
func (s *batchHost) handle() *hosts.Host { return s.batch.poolOf([]*batchHost{s}).Hosts[0] }

func (s *batchHost) step(step string) { s.batch.tell(hosts.Event{Host: s.target.Name, Step: step}) }

func (s *batchHost) uploaded(done, total int64) {
	s.batch.tell(hosts.Event{Host: s.target.Name, Step: "upload", Done: done, Total: total})
}
