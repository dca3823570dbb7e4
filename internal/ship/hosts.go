package ship

import (
	"context"
	"fmt"

	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/engine"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/remote"
)

// Options say what Run copies.
type Options struct {
	Image  string
	From   string // the host that has it; "" for this machine's Docker
	DryRun bool
	// AllUsers takes the name also from an image that other people's containers were made from.
	AllUsers bool
}

// Shipped tells what a host got.
type Shipped struct {
	Image, ImageID     string
	Present            bool // the host had the image already
	Layers, LayersSent int
	BytesSent          int64
}

// Run copies an image to every host, with only the layers that each lacks. An
// error is about the image's source, and comes with no results.
func Run(ctx context.Context, p *hosts.Pool, options Options) ([]hosts.Result[Shipped], error) {
	source, done, err := OpenFrom(ctx, p, options.Image, options.From)
	if err != nil {
		return nil, err
	}
	defer done()
	return hosts.Each(ctx, p, func(h *hosts.Host, conn hostconn.Host) (Shipped, error) {
		if err := checkEngine(ctx, h, conn, source.Name); err != nil {
			return Shipped{Image: source.Name}, err
		}
		got, err := Receive(ctx, h, source, options)
		return Shipped{source.Name, got.Image.ID, got.Present, got.Layers, got.LayersSent, got.Bytes}, err
	}), nil
}

// checkEngine fails on a host whose jobs would not look for the image in Docker.
func checkEngine(ctx context.Context, h *hosts.Host, conn hostconn.Host, image string) error {
	chosen, err := engine.Choose(ctx, conn)
	if err != nil || chosen.IsDocker() {
		return err
	}
	err = fmt.Errorf("the host has %s and no Docker that you can use, and ship takes Docker", chosen.Name())
	if chosen.Runtime == job.RuntimePodman {
		return hint.With(err, "docker save %s | ssh %s podman load", image, h.Target.Name)
	}
	return hint.With(err, "push the image to a registry, from which 'fleet run --image' pulls it")
}

// OpenFrom finds an image to ship. Call done when all have it.
func OpenFrom(ctx context.Context, p *hosts.Pool, image, from string) (source *Source, done func(), err error) {
	holder := p.NewHost(remote.Target{})
	if from != "" && from != remote.Local {
		holder, err = p.Lookup(from)
		if err != nil {
			return nil, nil, err
		}
		defer holder.Step("", "")
		if _, err = holder.Connect(ctx); err != nil {
			err = fmt.Errorf("%s: %w", from, err)
		}
	}
	if err == nil {
		source, err = Open(ctx, image, holder.Conn)
	}
	if err != nil {
		holder.Disconnect()
		return nil, nil, err
	}
	return source, func() { source.Close(); holder.Disconnect() }, nil
}

// Receive gives a connected host the image.
func Receive(ctx context.Context, h *hosts.Host, source *Source, options Options) (Delivery, error) {
	mayTakeName := func() error {
		if options.AllUsers {
			return nil
		}
		return checkNobodyUses(ctx, h, source.Name)
	}
	got, err := source.deliver(ctx, h.Conn, options.DryRun, mayTakeName, func(step string, done, total int64) {
		h.Transfer(step)(done, total)
	})
	h.Warn(got.Warnings...)
	return got, err
}

// checkNobodyUses keeps a colleague's next container from running another image than the last.
func checkNobodyUses(ctx context.Context, h *hosts.Host, image string) error {
	conn := h.Pool.HostOf(h.Conn)
	login, err := conn.Run(ctx, conn.Script(sh.Script{Name: "id", Text: `printf %s "$login"`}))
	if err != nil {
		return err
	}
	me := job.NewPerson(string(login), conn.Owner).Owner
	containers, err := hostconn.List(ctx, conn, docker.Manager{})
	for _, c := range containers {
		if !c.Mine && c.User != "" && c.User != me && (c.Image == image || c.Image+":latest" == image) {
			return hint.With(fmt.Errorf("%s is another image there, from which %s made the container %s", image, c.User, c.Name),
				"give yours a tag of its own; 'fleet ship --all-users' takes the name from everybody")
		}
	}
	return err
}
