package fleet

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/fleet/fleet/compose"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/ship"
)

// A builder is the host of --build-on. It builds when the first site needs the
// images, and keeps its upload, and with that the images, until the deploy ends.
type builder struct {
	site

	once    sync.Once
	images  compose.Images
	sources []*ship.Source
}

// supply gives a connected site the images.
func (b *builder) supply(ctx context.Context, s *site) error {
	s.Step("build", "on "+b.Target.Name)
	b.once.Do(func() {
		defer b.Step("", "")
		if err := b.buildOnce(ctx); err != nil {
			// Not wrapped: a builder that cannot be reached says nothing of the hosts that wait for it.
			b.err = cmp.Or(ctx.Err(), hint.With(errors.New("on "+b.Target.Name+", "+err.Error()), "%s", cmp.Or(hint.Of(err), "name another host in --build-on")))
		}
	})
	if b.err != nil {
		return b.err
	}
	s.Warn(b.deployment.Warnings...)
	if len(b.sources) == 0 {
		s.Warn(b.deploy.Service + " has nothing to build, so --build-on does nothing")
		return nil
	}
	s.deployed.Built, s.deployed.BuiltOn = b.deployed.Built, b.Target.Name
	for _, source := range b.sources {
		got, err := ship.Receive(ctx, s.Host, source, ShipOptions{})
		if s.deployed.BytesShipped += got.Bytes; err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) buildOnce(ctx context.Context) (err error) {
	if _, err := b.Connect(ctx); err != nil {
		return err
	}
	if b.snapshot, err = b.Probe(ctx, ProbeOptions{}); cmp.Or(err, b.snapshot.Docker) != nil {
		return cmp.Or(err, b.snapshot.Docker)
	}
	if err := b.build(ctx, nil); err != nil {
		return err
	}
	b.images = b.deployment.Images()
	for _, service := range slices.Sorted(maps.Keys(b.images)) {
		source, err := ship.Open(ctx, b.images[service], b.Conn)
		if err != nil {
			return err
		}
		b.sources = append(b.sources, source)
	}
	return nil
}

func (b *builder) close(ctx context.Context) {
	for _, source := range b.sources {
		source.Close()
	}
	b.site.close(ctx)
	b.Disconnect()
}
