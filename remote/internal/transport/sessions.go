package transport

import (
	"context"
	"errors"
	"slices"
	"sync"
)

// readySessions are open, and have been asked for nothing yet. They cost the host no process, and save a stream one round trip.
type readySessions struct {
	open func() (*session, error)

	mu     sync.Mutex
	wanted int
	queue  []*opening
}

type opening struct {
	done    chan struct{}
	session *session
	err     error
}

func (r *readySessions) begin() *opening {
	o := &opening{done: make(chan struct{})}
	go func() {
		defer close(o.done)
		o.session, o.err = r.open()
		if _, isRefused := errors.AsType[*RefusedError](o.err); isRefused {
			r.keep(0) // sshd logs each refusal
		}
	}()
	return o
}

// isUseless reports whether the session was refused, or the host has closed it since.
func (o *opening) isUseless() bool {
	return o.isDone() && (o.err != nil || o.session.hasEnded())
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
	r.queue = slices.DeleteFunc(r.queue, (*opening).isUseless)
	if len(r.queue) == 0 {
		return r.begin()
	}
	at := max(slices.IndexFunc(r.queue, (*opening).isDone), 0)
	o := r.queue[at]
	r.queue = slices.Delete(r.queue, at, at+1)
	return o
}

func (o *opening) isDone() bool {
	select {
	case <-o.done:
		return true
	default:
		return false
	}
}

// take returns a session, which is a new one if none is ready.
func (r *readySessions) take(ctx context.Context) (*session, error) {
	o := r.next()
	select {
	case <-o.done:
		return o.session, o.err
	case <-ctx.Done():
		go func() {
			<-o.done
			if o.err == nil {
				_ = o.session.Close()
			}
		}()
		return nil, context.Cause(ctx)
	}
}
