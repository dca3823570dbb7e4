package syncx

import (
	"context"
	"io"
)

// An Opening is a session that opens in the background.
type Opening[T io.Closer] struct {
	done    chan struct{}
	session T
	err     error
}

// Open calls open in the background.
func Open[T io.Closer](open func() (T, error)) *Opening[T] {
	o := &Opening[T]{done: make(chan struct{})}
	go func() {
		defer close(o.done)
		o.session, o.err = open()
	}()
	return o
}

// IsDone reports whether Wait would return at once.
func (o *Opening[T]) IsDone() bool {
	select {
	case <-o.done:
		return true
	default:
		return false
	}
}

// Wait returns what open has returned.
func (o *Opening[T]) Wait() (T, error) {
	<-o.done
	return o.session, o.err
}

// Take is Wait, but discards the session if ctx ends first.
func (o *Opening[T]) Take(ctx context.Context) (T, error) {
	select {
	case <-o.done:
		return o.session, o.err
	case <-ctx.Done():
		o.Discard()
		var none T
		return none, context.Cause(ctx)
	}
}

// Discard closes the session once it is open. It does not wait, since the link may be dead.
func (o *Opening[T]) Discard() {
	go func() {
		if session, err := o.Wait(); err == nil {
			_ = session.Close()
		}
	}()
}
