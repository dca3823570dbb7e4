package ship

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/lines"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/remote"
)

//go:embed list.sh
var listScript string

const (
	stallTimeout = 2 * time.Minute // with no byte taken
	loadTimeout  = time.Hour       // after the last byte, while Docker unpacks
)

// A Delivery is what a host got.
type Delivery struct {
	Image              docker.Image // as the host has it
	Present            bool         // it had it already
	Layers, LayersSent int
	Bytes              int64 // compressed
	Warnings           []string
}

// Progress is told of each step: check, save, send (with a count of bytes) and load.
type Progress func(step string, done, total int64)

// Deliver gives a host the image, and checks that it then has it. It first calls mayTakeName if another image has its name.
func (s *Source) Deliver(
	ctx context.Context, conn *remote.Conn, dryRun bool, mayTakeName func() error, progress Progress,
) (d Delivery, err error) {
	progress("check", 0, 0)
	d.Layers = len(s.Image.RootFS.Layers)
	d.Image, err = docker.InspectImage(ctx, conn, s.Name)
	if err != nil || d.Image.Is(s.Image) {
		d.Present = err == nil
		return d, err
	}
	if former := d.Image.ID; former != "" {
		if err := mayTakeName(); err != nil {
			return Delivery{}, err
		}
		d.Warnings = append(d.Warnings,
			fmt.Sprintf("this takes the name %s from the host's image %s, for all who use it there", s.Name, docker.ShortImageID(former)))
	}
	d.Image = docker.Image{}
	has, err := s.listImages(ctx, conn)
	if err != nil {
		return d, err
	}
	if has.arch != "" && s.Image.Architecture != "" && has.arch != s.Image.Architecture {
		d.Warnings = append(d.Warnings,
			fmt.Sprintf("%s is for %s and the host is %s; build it with --platform linux/%[3]s", s.Name, s.Image.Architecture, has.arch))
	}
	d.Present = has.image
	if !d.Present {
		d.LayersSent = d.Layers - has.layers
	}
	if dryRun {
		d.Image = s.Image
		return d, nil
	}

	if has.image {
		_, err = conn.Run(ctx, sh.Script{Name: "docker tag", Text: `docker image tag "$@"`, Args: []string{s.Image.ID, s.Name}})
	} else {
		err = s.send(ctx, conn, has.layers, &d, progress)
	}
	if err != nil {
		return d, docker.Explain(err)
	}
	err = s.verify(ctx, conn, &d)
	return d, err
}

func (s *Source) send(ctx context.Context, conn *remote.Conn, omit int, d *Delivery, progress Progress) error {
	progress("save", 0, 0)
	if err := s.Save(ctx); err != nil {
		return err
	}
	err := s.load(ctx, conn, omit, d, progress)
	if _, refused := errors.AsType[*remote.ExitError](err); refused && omit > 0 {
		d.Warnings = append(d.Warnings, "Docker refused the image without the layers that it has, so it was sent whole")
		d.LayersSent = d.Layers
		return s.load(ctx, conn, 0, d, progress)
	}
	return err
}

func (s *Source) verify(ctx context.Context, conn *remote.Conn, d *Delivery) (err error) {
	d.Image, err = docker.InspectImage(ctx, conn, s.Name)
	if err == nil && !d.Image.Is(s.Image) {
		got := cmp.Or(docker.ShortImageID(d.Image.ID), "nothing")
		return hint.With(fmt.Errorf("%s arrived as %s, not as %s", s.Name, got, docker.ShortImageID(s.Image.ID)),
			"the tag may have moved meanwhile; ship it again")
	}
	return err
}

type hostImages struct {
	arch   string // as images name it; "" if not known
	image  bool
	layers int // of the lowest, which may be left out
}

var archNames = map[string]string{"x86_64": "amd64", "aarch64": "arm64", "ppc64le": "ppc64le"}

func (s *Source) listImages(ctx context.Context, conn *remote.Conn) (hostImages, error) {
	var (
		has       hostImages
		wholeOnly bool
	)
	listing := lines.NewWriter(func(line string) {
		fields := append(strings.Fields(line), "", "")
		switch fields[0] {
		case "engine":
			// containerd's store may take a partial archive without a word, and then lack the layers.
			has.arch = archNames[fields[1]]
			wholeOnly = strings.Contains(line, "io.containerd.snapshotter")
		case "image":
			has.image = has.image || fields[1] == s.Image.ID
			has.layers = max(has.layers, sharedBase(fields[2:], s.Image.RootFS.Layers))
		}
	})
	err := conn.Stream(ctx, sh.Script{Name: "docker image ls", Text: listScript, Timeout: stallTimeout}, listing, io.Discard)
	if wholeOnly {
		has.layers = 0
	}
	return has, docker.Explain(err)
}

// sharedBase counts from the bottom, since Docker knows a layer by all that lies below it.
func sharedBase(a, b []string) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

func (s *Source) load(ctx context.Context, conn *remote.Conn, omit int, d *Delivery, progress Progress) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stream, size := s.archive.without(omit)
	var (
		sent atomic.Int64
		over atomic.Bool // a read may outlive the command
	)
	watchdog := time.AfterFunc(stallTimeout, func() {
		cancel(hint.With(errors.New("the host stopped taking the image"), "check its link and its disk, and ship again"))
	})
	defer watchdog.Stop()
	input := watchedReader{stream, func(n int) {
		done := sent.Add(int64(n))
		switch {
		case over.Load():
		case done < size:
			watchdog.Reset(stallTimeout)
			progress("send", done, size)
		default:
			watchdog.Reset(loadTimeout)
			progress("load", 0, 0)
		}
	}}

	tail := lines.Tail{Keep: 5}
	output := lines.NewWriter(tail.Add)
	code, err := conn.Exec(ctx, remote.Command{
		Text: `PATH=$PATH:/usr/local/bin:/snap/bin; docker image load --quiet 2>&1`, Stdin: input, Stdout: output, Stderr: io.Discard,
	})
	over.Store(true)
	d.Bytes += sent.Load()
	output.Flush()
	unpackFailed := slices.ContainsFunc(tail.Lines, func(line string) bool { return strings.HasPrefix(line, "Error unpacking") })
	if err == nil && (code != 0 || unpackFailed) {
		return &remote.ExitError{Script: "docker load", Code: code, Stderr: "docker load failed:\n" + strings.Join(tail.Lines, "\n")}
	}
	return err
}

type watchedReader struct {
	io.Reader
	onRead func(n int)
}

func (r watchedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.onRead(n)
	return n, err
}
