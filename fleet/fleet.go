// Package fleet works on many hosts at once: it reads fleet.toml, selects hosts,
// and finds free GPUs, deploys, and manages jobs on them, with a result for each host.
package fleet

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/origin"
	"github.com/fleet/fleet/remote"
)

// Defaults of Options.
const (
	DefaultParallel = 64
	DefaultTimeout  = 10 * time.Second
)

// Options apply to all that a Fleet does.
type Options struct {
	// SSH says how to connect. Its Timeout also bounds a look at a host's cards.
	SSH remote.Options
	// Parallel is how many hosts are worked on at a time. With 0 it is DefaultParallel,
	// or what the limit on open files allows, and hosts that do not answer do not count.
	Parallel int
	// Sudo makes Exec, Put and Get work as root, and lets all else use Docker
	// through sudo where the login may not. With no SudoPassword, SSH.Prompter is asked.
	Sudo         bool
	SudoPassword string
	// Progress, if not nil, is told what each host is doing, from many goroutines.
	Progress func(Event)
}

// An Event tells what a host is doing.
type Event struct {
	Host        string
	Step        string // such as "connect" or "build"; "" when the host is done for now
	Detail      string
	Log         bool  // Detail is a line of a log
	Done, Total int64 // bytes, in a transfer
}

// A Fleet is a set of hosts, with at most one connection to each. Its methods
// are to be called one at a time.
type Fleet struct {
	config  *Config
	origin  *origin.Folder
	options Options
	dialer  *remote.Dialer
	sudo    *remote.Sudo // nil unless Options.Sudo
	hosts   []*host
	partOf  []string // in a Turn, the names of the whole set
	aside   int      // how many silent hosts are waited for besides options.Parallel
}

// New returns the fleet of targets. It connects when there is work to do.
func New(config *Config, targets []remote.Target, options Options) *Fleet {
	aside := 0
	if options.Parallel <= 0 {
		options.Parallel, aside = defaultPlaces(openFileLimit())
	}
	options.SSH.Timeout = cmp.Or(options.SSH.Timeout, DefaultTimeout)
	options.SSH.DefaultUser = cmp.Or(options.SSH.DefaultUser, config.DefaultUser())
	if options.Progress == nil {
		options.Progress = func(Event) {}
	}
	f := &Fleet{config: config, origin: config.origin(), options: options, dialer: remote.NewDialer(options.SSH), aside: aside}
	f.dialer.Expect(targets)
	if options.Sudo {
		f.sudo = f.dialer.Sudo(options.SudoPassword)
	}
	configOf := config.hostConfigs()
	for _, target := range targets {
		f.hosts = append(f.hosts, &host{fleet: f, target: target, config: configOf(target)})
	}
	return f
}

// Close ends all connections. Jobs go on.
func (f *Fleet) Close() error {
	var closing sync.WaitGroup
	for _, h := range f.hosts {
		if h.conn != nil {
			closing.Go(h.disconnect)
		}
	}
	closing.Wait()
	return f.dialer.Close()
}

// forHosts runs work for every host, at most limit at a time. A host that fails stops no other.
func (f *Fleet) forHosts(limit int, work func(i int, h *host) error) {
	f.fanOut(f.hosts, limit, work, func(int) {})
}

// fanOut is forHosts for some hosts. done is called for each when it is no longer in use.
func (f *Fleet) fanOut(hosts []*host, limit int, work func(i int, h *host) error, done func(i int)) {
	aside := 0
	if limit == f.options.Parallel {
		aside = f.aside
	}
	places := newPlaces(limit, aside)
	isLarge := len(f.hosts) > f.options.Parallel
	var group sync.WaitGroup
	for i, h := range hosts {
		h.place, h.dialTime = places.take(), 0
		group.Go(func() {
			defer func() {
				h.place.leave()
				h.place = nil
				done(i)
			}()
			err := work(i, h)
			// A large fleet would run out of file descriptors if it kept them all.
			if !h.pinned && (remote.IsUnreachable(err) || isLarge) {
				h.disconnect()
			}
			h.step("", "")
		})
	}
	group.Wait()
}

// each connects to every host and runs work there.
func each[T any](ctx context.Context, f *Fleet, work func(*host, hostconn.Host) (T, error)) []Result[T] {
	return collect(ctx, f, func(_ int, h *host) (value T, err error) {
		conn, err := h.connect(ctx)
		if err != nil {
			return value, err
		}
		return work(h, conn)
	})
}

// collect runs work for every host, and leaves connecting to it.
func collect[T any](ctx context.Context, f *Fleet, work func(i int, h *host) (T, error)) []Result[T] {
	results := make([]Result[T], len(f.hosts))
	f.forHosts(f.options.Parallel, func(i int, h *host) error {
		value, err := work(i, h)
		results[i] = resultOf(ctx, h, value, err)
		return err
	})
	return results
}
