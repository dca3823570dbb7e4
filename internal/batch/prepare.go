package batch

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/fleet/fleet/compose"
	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/spool"
	"github.com/fleet/fleet/internal/transfer"
	"github.com/fleet/fleet/internal/workspace"
)

// prepare gives the host today's code, and its image.
func (s *batchHost) prepare(ctx context.Context) error {
	file, code := s.batch.file, s.batch.code
	s.step("upload")
	stage, err := workspace.Open(ctx, s.host, s.session.Name.Key())
	if err != nil {
		return err
	}
	defer closeSoon(ctx, stage.Close)
	if _, err := stage.Freeze(ctx, code.frozen(), s.uploaded); err != nil {
		return err
	}
	var (
		image      string
		deployment *compose.Deployment
	)
	if file.Service != "" {
		deployment, err = s.prepareService(ctx)
	} else if file.inContainers() {
		image, err = s.prepareImage(ctx, stage)
	}
	if err != nil {
		return err
	}
	if err := stage.Keep(ctx, "batch-"+job.Slug(file.Name), image); err != nil {
		return err
	}
	upload := spool.Code{ID: code.codeID, Frozen: stage.FrozenDir(), InContainers: file.inContainers(), Image: image}
	upload.KeepInputs = file.submission != nil && file.Retries > 0
	if err := s.ask(ctx, &spool.Orders{Code: &upload}); err != nil {
		return err
	}
	s.batch.change(func() { s.codeIDs[code.codeID], s.deployment = true, deployment })
	return nil
}

// closeSoon has the host clean up, also after an interrupt. If it does not answer, it does so by itself.
func closeSoon(ctx context.Context, closeIt func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 15*time.Second)
	defer cancel()
	_ = closeIt(ctx)
}

func (s *batchHost) prepareService(ctx context.Context) (*compose.Deployment, error) {
	d, err := s.batch.code.service.Open(ctx, s.host.Conn, s.session.Name.Login)
	if err != nil {
		return nil, err
	}
	defer closeSoon(ctx, d.Close)
	progress := compose.Progress{Upload: s.uploaded, Build: s.buildLine}
	if err := d.Upload(ctx, progress); err != nil {
		return nil, err
	}
	if _, err := d.Build(ctx, progress); err != nil {
		return nil, err
	}
	if err := d.StartDependencies(ctx); err != nil {
		return nil, err
	}
	mounted, err := d.Keep(ctx, s.batch.file.Name)
	if err != nil {
		return nil, err
	}
	s.batch.change(func() { s.warnings = append(s.warnings, d.Warnings...) })
	return d, s.ask(ctx, &spool.Orders{Protect: []string{mounted}})
}

func (s *batchHost) prepareImage(ctx context.Context, stage *workspace.Stage) (image string, err error) {
	file, files := s.batch.file, s.batch.code.context
	image = file.Image
	if file.Build != "" {
		image = fmt.Sprintf("localhost/fleet/%s/batch-%s:%s", stage.Key, job.Slug(file.Name), digestFiles(files))
	}
	present, err := stage.FindImages(ctx, image)
	if err != nil || len(present) > 0 {
		return image, err
	}
	if file.Build == "" {
		return image, docker.Pull(ctx, s.host.Conn, image, s.buildLine)
	}
	files = slices.DeleteFunc(slices.Clone(files), func(f transfer.File) bool { return f.Path == "." })
	if _, err := stage.UploadBuild(ctx, files, s.uploaded); err != nil {
		return "", err
	}
	err = stage.BuildImage(ctx, image, path.Join(stage.BuildDir(), file.Build), s.buildLine)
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

func (s *batchHost) tell(event hosts.Event) {
	event.Host = s.target.Name
	s.batch.tell(event)
}

func (s *batchHost) step(step string) { s.tell(hosts.Event{Step: step}) }
func (s *batchHost) buildLine(line string) {
	s.tell(hosts.Event{Step: "build", Detail: line, Log: true})
}

func (s *batchHost) uploaded(done, total int64) {
	s.tell(hosts.Event{Step: "upload", Done: done, Total: total})
}
