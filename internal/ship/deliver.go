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
	"sync"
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

// A progressFunc is told of each step: check, save, send (with a count of bytes) and load.
type progressFunc func(step string, done, total int64)

// deliver gives a host the image, and checks that it then has it. It first calls mayTakeName if another image has its name.
func (s *Source) deliver(
	ctx context.Context, conn *remote.Conn, dryRun bool, mayTakeName func() error, progress progressFunc,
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
		d.LayersSent = d.Layers - has.shared()
	}
	if dryRun {
		d.Image = s.Image
		return d, nil
	}

	if has.image {
		_, err = conn.Run(ctx, sh.Script{Name: "docker tag", Text: `docker image tag "$@"`, Args: []string{s.Image.ID, s.Name}})
	} else {
		err = s.send(ctx, conn, has, &d, progress)
	}
	if err != nil {
		return d, docker.Explain(err)
	}
	err = s.verify(ctx, conn, &d)
	return d, err
}

func (s *Source) send(ctx context.Context, conn *remote.Conn, has hostImages, d *Delivery, progress progressFunc) error {
	progress("save", 0, 0)
	lacking, omitted, err := s.partFor(ctx, conn, has)
	if err != nil {
		return err
	}
	if omitted < has.shared() {
		d.Warnings = append(d.Warnings, "the host's Docker lists layers that it could not save, so those were sent too")
	}
	d.LayersSent = d.Layers - omitted
	err = load(ctx, conn, lacking, d, progress)
	if _, refused := errors.AsType[*remote.ExitError](err); refused && omitted > 0 {
		d.Warnings = append(d.Warnings, "Docker refused the image without the layers that it has, so it was sent whole")
		d.LayersSent = d.Layers
		return load(ctx, conn, s.archive.without(0), d, progress)
	}
	return err
}

// partFor returns what a host lacks of the image, and how many layers that leaves out.
func (s *Source) partFor(ctx context.Context, conn *remote.Conn, has hostImages) (_ part, omitted int, err error) {
	var (
		blobs   []blob
		listing sync.WaitGroup
	)
	needsBlobs := has.isContainerd && has.shared() > 0
	if needsBlobs {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		listing.Go(func() { blobs = sharedBlobs(ctx, conn, has.bases) })
	}
	if err := s.Save(ctx); err != nil {
		return part{}, 0, err
	}
	if !needsBlobs {
		return s.archive.without(has.shared()), has.shared(), nil
	}
	listing.Wait()
	return s.archive.onBlobs(s.Name, blobs), len(blobs), nil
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
	arch         string // as images name it; "" if not known
	isContainerd bool   // its image store
	image        bool
	bases        []base // those that share the most come first
}

// A base is an image of the host's whose lowest layers are those of the image that is shipped.
type base struct {
	id             string
	shared, layers int
}

// shared returns how many of the lowest layers may be left out.
func (h hostImages) shared() int {
	if len(h.bases) == 0 {
		return 0
	}
	return h.bases[0].shared
}

var archNames = map[string]string{"x86_64": "amd64", "aarch64": "arm64", "ppc64le": "ppc64le"}

func (s *Source) listImages(ctx context.Context, conn *remote.Conn) (hostImages, error) {
	var has hostImages
	listing := lines.NewWriter(func(line string) {
		fields := strings.Fields(line)
		if len(fields) < 2 {
			return
		}
		switch fields[0] {
		case "engine":
			has.arch = archNames[fields[1]]
			has.isContainerd = strings.Contains(line, "io.containerd.snapshotter")
		case "image":
			id, layers := fields[1], fields[2:]
			has.image = has.image || id == s.Image.ID
			if shared := sharedBase(layers, s.Image.RootFS.Layers); shared > 0 {
				has.bases = append(has.bases, base{id, shared, len(layers)})
			}
		}
	})
	err := conn.Stream(ctx, sh.Script{Name: "docker image ls", Text: listScript, Timeout: stallTimeout}, listing, io.Discard)
	slices.SortFunc(has.bases, func(a, b base) int { return cmp.Or(b.shared-a.shared, a.layers-b.layers) })
	return has, docker.Explain(err)
}

// sharedBase counts from the bottom, since Docker knows a layer by all that lies below it.
func sharedBase(a, b []string) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

func load(ctx context.Context, conn *remote.Conn, stream part, d *Delivery, progress progressFunc) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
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
		case done < stream.size:
			watchdog.Reset(stallTimeout)
			progress("send", done, stream.size)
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
