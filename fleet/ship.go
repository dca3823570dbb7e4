package fleet

import (
	"context"
	"fmt"
	"slices"

	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/internal/ship"
	"github.com/fleet/fleet/remote"
)

// ShipOptions say what Ship copies.
type ShipOptions struct {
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

// Ship copies an image to every host, with only the layers that each lacks. An
// error is about the image's source, and comes with no results.
func (f *Fleet) Ship(ctx context.Context, options ShipOptions) ([]Result[Shipped], error) {
	source, done, err := f.openImage(ctx, options.Image, options.From)
	if err != nil {
		return nil, err
	}
	defer done()
	return each(ctx, f, func(h *host, _ hostconn.Host) (Shipped, error) {
		got, err := h.receive(ctx, source, options)
		return Shipped{source.Name, got.Image.ID, got.Present, got.Layers, got.LayersSent, got.Bytes}, err
	}), nil
}

// outsider returns the one host that a flag names, which gets a connection of its own.
func (f *Fleet) outsider(name string) (*host, error) {
	targets, err := f.config.Select([]string{name}, nil)
	if err != nil {
		return nil, err
	} else if len(targets) > 1 {
		return nil, hint.Usage(fmt.Errorf("%s is %d hosts, where one is needed", name, len(targets)), "name one, such as %s", targets[0].Name)
	}
	// A host file may know more of it than its name.
	if i := slices.IndexFunc(f.hosts, func(h *host) bool { return h.target.Name == name }); i >= 0 {
		targets[0] = f.hosts[i].target
	}
	return &host{fleet: f, target: targets[0]}, nil
}

// openImage finds an image to ship. Call done when all have it.
func (f *Fleet) openImage(ctx context.Context, image, from string) (source *ship.Source, done func(), err error) {
	holder := new(host)
	if from != "" && from != remote.Local {
		if holder, err = f.outsider(from); err != nil {
			return nil, nil, err
		}
		defer holder.step("", "")
		if _, err = holder.connect(ctx); err != nil {
			err = fmt.Errorf("%s: %w", from, err)
		}
	}
	if err == nil {
		source, err = ship.Open(ctx, image, holder.conn)
	}
	if err != nil {
		holder.disconnect()
		return nil, nil, err
	}
	return source, func() { source.Close(); holder.disconnect() }, nil
}

// receive gives a connected host the image.
func (h *host) receive(ctx context.Context, source *ship.Source, options ShipOptions) (ship.Delivery, error) {
	mayTakeName := func() error {
		if options.AllUsers {
			return nil
		}
		return h.checkNobodyUses(ctx, source.Name)
	}
	got, err := source.Deliver(ctx, h.conn, options.DryRun, mayTakeName, func(step string, done, total int64) { h.transfer(step)(done, total) })
	h.warn(got.Warnings...)
	return got, err
}

// checkNobodyUses keeps a colleague's next container from running another image than the last.
func (h *host) checkNobodyUses(ctx context.Context, image string) error {
	conn := h.fleet.HostOf(h.conn)
	login, err := conn.Run(ctx, conn.Script(sh.Script{Name: "id", Text: `printf %s "$login"`}))
	if err != nil {
		return err
	}
	me := job.NewPerson(string(login), conn.Owner).Owner
	containers, err := docker.Runner{}.List(ctx, conn)
	for _, c := range containers {
		if !c.Mine && c.User != "" && c.User != me && (c.Image == image || c.Image+":latest" == image) {
			return hint.With(fmt.Errorf("%s is another image there, from which %s made the container %s", image, c.User, c.Name),
				"give yours a tag of its own; 'fleet ship --all-users' takes the name from everybody")
		}
	}
	return err
}
