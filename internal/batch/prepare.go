package batch

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/compose"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/lines"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/internal/spool"
	"github.com/fleet/fleet/internal/transfer"
	"github.com/fleet/fleet/internal/workspace"
	"github.com/fleet/fleet/remote"
)

//go:embed build.sh
var buildScript string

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
	if err == nil {
		err = s.session.AddEdition(ctx, stage, code.codeID, file.inContainers(), image)
	}
	if err != nil {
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
	var orders spool.Orders
	orders.Protect(mounted)
	return d, s.ask(ctx, &orders)
}

func (s *batchHost) prepareImage(ctx context.Context, stage *workspace.Stage) (image string, err error) {
	file, files := s.batch.file, s.batch.code.context
	image, dir, what := file.Image, "", "the pull of "+file.Image
	if file.Build != "" {
		image = fmt.Sprintf("localhost/fleet/%s/batch-%s:%s", stage.Key, job.Slug(file.Name), digestFiles(files))
		dir, what = path.Join(stage.BuildDir(), file.Build), "the build of "+file.Build
		files = slices.DeleteFunc(slices.Clone(files), func(f transfer.File) bool { return f.Path == "." })
		if _, err := stage.UploadBuild(ctx, files, s.uploaded); err != nil {
			return "", err
		}
	}
	tail := lines.Tail{Keep: logTail}
	log := lines.NewWriter(func(line string) {
		tail.Add(line)
		s.buildLine(line)
	})
	err = s.host.Stream(ctx, stage.Script(sh.Script{Name: "image", Text: buildScript, Timeout: sh.NoTimeout, Vars: []sh.Var{
		{Name: "image", Value: image}, {Name: "context", Value: dir}, {Name: "label", Value: "fleet.image=" + stage.Key},
	}}), log, io.Discard)
	log.Flush()
	if exit := new(remote.ExitError); errors.As(err, &exit) {
		return "", hint.With(fmt.Errorf("%s failed:\n%s", what, strings.Join(tail.Lines, "\n")), "correct that, and run the batch again; -v shows the whole log")
	}
	return image, err
}

func (s *batchHost) tell(event hosts.Event) {
	if event.Host = s.target.Name; !s.batch.following.Load() {
		s.batch.pool.Options.Progress(event)
	}
}

func (s *batchHost) step(step string) { s.tell(hosts.Event{Step: step}) }
func (s *batchHost) buildLine(line string) {
	s.tell(hosts.Event{Step: "build", Detail: line, Log: true})
}

func (s *batchHost) uploaded(done, total int64) {
	s.tell(hosts.Event{Step: "upload", Done: done, Total: total})
}
