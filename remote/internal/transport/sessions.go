package transport

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/fleet/fleet/remote/internal/syncx"
)

// readySessions are open, and have been asked for nothing yet. They cost the host no process, and save a stream one round trip.
type readySessions struct {
	open func() (*session, error)

	mu     sync.Mutex
	wanted int
	queue  []*opening
}

type opening = syncx.Opening[*session]

func (r *readySessions) begin() *opening {
	return syncx.Open(func() (*session, error) {
		s, err := r.open()
		if _, isRefused := errors.AsType[*RefusedError](err); isRefused {
			r.keep(0) // sshd logs each refusal
		}
		return s, err
	})
}

// isUseless reports whether the session was refused, or the host has closed it since.
func isUseless(o *opening) bool {
	if !o.IsDone() {
		return false
	}
	s, err := o.Wait()
	return err != nil || s.hasEnded()
}

// keep has so many sessions ready from now on.
func (r *readySessions) keep(count int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.wanted = count
	r.fill()
}

func (r *readySessions) fill() {
	for len(r.queue) < r.wanted {
		r.queue = append(r.queue, r.begin())
	}
}

func (r *readySessions) next() *opening {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.fill()
	r.queue = slices.DeleteFunc(r.queue, isUseless)
	if len(r.queue) == 0 {
		return r.begin()
	}
	at := max(slices.IndexFunc(r.queue, (*opening).IsDone), 0)
	o := r.queue[at]
	r.queue = slices.Delete(r.queue, at, at+1)
	return o
}

// take returns a session, which is a new one if none is ready.
func (r *readySessions) take(ctx context.Context) (*session, error) {
	return r.next().Take(ctx)
}
