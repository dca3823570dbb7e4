// Package ship copies a Docker image to hosts without a registry: it is saved
// and compressed once, and each host gets the layers that it lacks.
package ship

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"

	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/remote"
)

// A Source is an image to ship. It is safe for concurrent use, up to Close.
type Source struct {
	Name  string // with its tag
	Image docker.Image

	from    *remote.Conn // nil for this machine's Docker
	saving  sync.Once
	archive archive
	saveErr error
}

// Open finds an image in the Docker of from, or of this machine if from is nil.
func Open(ctx context.Context, name string, from *remote.Conn) (*Source, error) {
	if err := docker.CheckImage(name); err != nil {
		return nil, hint.Usage(fmt.Errorf("%q is not an image's name", name), "%s", err)
	}
	if strings.Contains(name, "@") || strings.HasPrefix(name, "sha256:") {
		return nil, hint.Usage(errors.New("an image is shipped under a tag, since a digest is lost on the way"), "docker tag %s NAME:TAG", name)
	}
	if !strings.Contains(path.Base(name), ":") {
		name += ":latest" // docker save would take every tag
	}
	s := &Source{Name: name, from: from}
	var err error
	where := "this machine"
	if from != nil {
		where = from.Target().Name
		s.Image, err = docker.InspectImage(ctx, from, name)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", where, err)
		}
	} else {
		s.Image, err = inspectLocal(ctx, name)
		if err != nil {
			return nil, err
		}
	}
	if s.Image.ID == "" {
		return nil, hint.With(fmt.Errorf("%s has no image %s", where, name), "build or pull it there, or name a host that has it with --from")
	}
	return s, nil
}

func inspectLocal(ctx context.Context, name string) (docker.Image, error) {
	var out bytes.Buffer
	if err := localDocker(ctx, &out, "image", "inspect", name); err != nil && !strings.Contains(err.Error(), "No such image") {
		return docker.Image{}, hint.With(fmt.Errorf("cannot ask this machine's Docker: %w", err),
			"start Docker here, or name a host that has the image with --from")
	}
	return docker.ParseImage(out.Bytes())
}

// localDocker needs no shell, which Windows lacks.
func localDocker(ctx context.Context, stdout io.Writer, args ...string) error {
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, "docker", args...)
	cmd.Stdout, cmd.Stderr = stdout, &stderr
	err := cmd.Run()
	if output := strings.TrimSpace(stderr.String()); err != nil && output != "" {
		err = errors.New(output)
	}
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

// Save puts the image in a temporary file, unless that has been done.
func (s *Source) Save(ctx context.Context) error {
	s.saving.Do(func() {
		if err := s.save(ctx); err != nil {
			// Not wrapped: a source that cannot be reached says nothing of the host that waits for it.
			s.saveErr = cmp.Or(ctx.Err(),
				hint.With(errors.New("cannot save "+s.Name+": "+err.Error()), "%s", cmp.Or(hint.Of(err), "try 'docker save' where the image is")))
		}
	})
	return s.saveErr
}

// saveScript fails if docker does, which a pipeline's exit code would hide.
const saveScript = `pack() { if command -v pigz >/dev/null; then pigz -1; elif command -v gzip >/dev/null; then gzip -1; else cat; fi; }
exec 4>&1
[ "$({ { docker image save "$1" && echo saved >&3; } | pack >&4; } 3>&1)" = saved ]`

func (s *Source) save(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	saved, into := io.Pipe()
	defer saved.Close()
	go func() {
		if s.from == nil {
			into.CloseWithError(localDocker(ctx, into, "image", "save", s.Name))
			return
		}
		into.CloseWithError(s.from.Stream(ctx, sh.Script{
			Name: "docker save", Text: saveScript, Args: []string{s.Name}, Timeout: sh.NoTimeout,
		}, into, io.Discard))
	}()

	buffered := bufio.NewReaderSize(saved, 1<<20)
	stream := io.Reader(buffered)
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" {
		var err error
		stream, err = gzip.NewReader(buffered)
		if err != nil {
			return err
		}
	}
	if err := s.archive.read(stream); err != nil {
		return err
	}
	if _, err := io.Copy(io.Discard, stream); err != nil { // to learn whether docker save failed
		return err
	}
	if !s.archive.isWhole() {
		return hint.With(errors.New("'docker save' left out its layers, as the containerd store does if it has one only unpacked"),
			"ship it --from another host, or remove the images that it shares layers with, and pull or build it again")
	}
	return nil
}

// Close removes the temporary file.
func (s *Source) Close() { s.archive.data.Close() }
