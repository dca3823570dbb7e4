package hosts

import (
	"context"
	"sync"

	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/remote"
)

// ForEach runs work for each of hosts, Options.Parallel at a time. A host that fails stops no other.
// i is the index in hosts. work's error only decides whether the connection is dropped.
func (p *Pool) ForEach(hosts []*Host, work func(i int, h *Host) error) {
	p.ForEachLimit(hosts, p.Options.Parallel, work)
}

// ForEachLimit is ForEach with another limit, for work that never ends by itself.
func (p *Pool) ForEachLimit(hosts []*Host, limit int, work func(i int, h *Host) error) {
	p.fanOut(hosts, limit, work, func(int) {})
}

// fanOut calls done for each host when it is no longer in use.
func (p *Pool) fanOut(hosts []*Host, limit int, work func(i int, h *Host) error, done func(i int)) {
	silent := 0
	if limit == p.Options.Parallel {
		silent = p.silent
	}
	slots := newSlots(limit, silent)
	isLarge := len(p.Hosts) > p.Options.Parallel
	var group sync.WaitGroup
	for i, h := range hosts {
		h.slot = slots.take()
		h.dialTime = 0
		group.Go(func() {
			defer func() {
				h.slot.release()
				h.slot = nil
				done(i)
			}()
			err := work(i, h)
			// A large pool would run out of file descriptors if it kept every connection.
			if !h.KeepOpen && (remote.IsUnreachable(err) || isLarge) {
				h.Disconnect()
			}
			h.Step("", "")
		})
	}
	group.Wait()
}

// Each connects to every host of p, and runs work there.
func Each[T any](ctx context.Context, p *Pool, work func(*Host, hostconn.Host) (T, error)) []Result[T] {
	return Collect(ctx, p, func(_ int, h *Host) (value T, err error) {
		conn, err := h.Connect(ctx)
		if err != nil {
			return value, err
		}
		return work(h, conn)
	})
}

// Collect runs work for every host of p. work connects if it needs to.
func Collect[T any](ctx context.Context, p *Pool, work func(i int, h *Host) (T, error)) []Result[T] {
	results := make([]Result[T], len(p.Hosts))
	p.ForEach(p.Hosts, func(i int, h *Host) error {
		value, err := work(i, h)
		results[i] = ResultOf(ctx, h, value, err)
		return err
	})
	return results
}
