package workload

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/fleet/fleet/compose"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/ship"
)

// A Builder is the host of --build-on. It builds when the first host needs the
// images, and keeps its upload, and with that the images, until it is closed.
type Builder struct {
	Host    *hosts.Host
	Project *compose.Project
	Service string

	once     sync.Once
	err      error
	report   Report
	prepared *PreparedService
	images   compose.Images
	sources  []*ship.Source
}

// supply gives a connected host the images.
func (b *Builder) supply(ctx context.Context, to *hosts.Host, report *Report) (compose.Images, error) {
	name := b.Host.Target.Name
	to.Step("build", "on "+name)
	b.once.Do(func() {
		defer b.Host.Step("", "")
		if err := b.build(ctx); err != nil {
			// Not wrapped: a builder that cannot be reached says nothing of the hosts that wait for it.
			next := cmp.Or(hint.Of(err), "name another host in --build-on")
			b.err = cmp.Or(ctx.Err(), hint.With(errors.New("on "+name+", "+err.Error()), "%s", next))
		}
	})
	if b.err != nil {
		return nil, b.err
	}
	to.Warn(b.prepared.Warnings...)
	if len(b.sources) == 0 {
		to.Warn(b.Service + " has nothing to build, so --build-on does nothing")
		return b.images, nil
	}
	report.Built, report.BuiltOn = b.report.Built, name
	for _, source := range b.sources {
		received, err := ship.Receive(ctx, to, source, ship.Options{})
		report.BytesShipped += received.Bytes
		if err != nil {
			return nil, err
		}
	}
	return b.images, nil
}

func (b *Builder) build(ctx context.Context) error {
	conn, err := b.Host.Connect(ctx)
	if err != nil {
		return err
	}
	snapshot, err := b.Host.Probe(ctx, hosts.ProbeOptions{})
	if err != nil {
		return err
	}
	if snapshot.Docker != nil {
		return snapshot.Docker
	}
	b.prepared, err = build(ctx, b.Host, conn, b.Project, snapshot.Login, nil, &b.report)
	if err != nil {
		return err
	}
	b.images = b.prepared.Images()
	for _, service := range slices.Sorted(maps.Keys(b.images)) {
		source, err := ship.Open(ctx, b.images[service], conn.Conn)
		if err != nil {
			return err
		}
		b.sources = append(b.sources, source)
	}
	return nil
}

// Close lets the builder's host clean up.
func (b *Builder) Close(ctx context.Context) {
	for _, source := range b.sources {
		source.Close()
	}
	if b.prepared != nil {
		b.prepared.Close(ctx)
	}
	b.Host.Disconnect()
}
