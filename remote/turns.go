package remote

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/dialtrace"
)

// shared holds one value a key, which starts as the zero value.
type shared[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]*V
}

func (s *shared[K, V]) get(key K) *V {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.values == nil {
		s.values = map[K]*V{}
	}
	if s.values[key] == nil {
		s.values[key] = new(V)
	}
	return s.values[key]
}

type firstError struct {
	mu  sync.Mutex
	err error
}

func (f *firstError) get() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.err
}

func (f *firstError) set(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.err == nil {
		f.err = err
	}
}

// A turnstile makes dials take turns. Each one is used through only one of its
// two methods. A dial's clock stands still while it waits.
type turnstile struct {
	once   sync.Once
	places chan struct{}
}

// enterAlone admits one dial at a time.
func (t *turnstile) enterAlone(ctx context.Context) (leave func(), err error) {
	return t.enter(ctx, 1)
}

// enterWithFew admits fewer dials at a time than sshd's default MaxStartups.
// A place is given up after a second, so that hung dials cannot keep out the rest.
func (t *turnstile) enterWithFew(ctx context.Context) (leave func(), err error) {
	release, err := t.enter(ctx, 8)
	if err != nil {
		return nil, err
	}
	lease := time.AfterFunc(time.Second, release)
	return func() { lease.Stop(); release() }, nil
}

func (t *turnstile) enter(ctx context.Context, places int) (leave func(), err error) {
	t.once.Do(func() { t.places = make(chan struct{}, places) })
	defer pauseClock(ctx)()
	select {
	case t.places <- struct{}{}:
		return sync.OnceFunc(func() { <-t.places }), nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// A dialClock is a time-out that can stand still.
type dialClock struct {
	mu      sync.Mutex
	timer   *time.Timer
	left    time.Duration
	since   time.Time
	pauses  int
	stopped bool
}

type dialClockKey struct{}

type dialTimeout time.Duration

func (t dialTimeout) Error() string { return fmt.Sprintf("timed out after %s", time.Duration(t)) }

// startClock returns a context that ends with a dialTimeout, or with the Dialer.
func (d *Dialer) startClock(ctx context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	detach := context.AfterFunc(d.life, func() { cancel(errDialerClosed) })
	ctx, stopClock := withPausableTimeout(ctx, d.options.Timeout)
	return ctx, func() {
		dialtrace.From(ctx).Spent(stopClock())
		detach()
		cancel(nil)
	}
}

// withPausableTimeout returns a context that ends with a dialTimeout, and that pauseClock works on.
func withPausableTimeout(ctx context.Context, limit time.Duration) (_ context.Context, stop func() (spent time.Duration)) {
	ctx, cancel := context.WithCancelCause(ctx)
	clock := &dialClock{left: limit, since: time.Now()}
	clock.timer = time.AfterFunc(limit, func() { cancel(dialTimeout(limit)) })
	return context.WithValue(ctx, dialClockKey{}, clock), func() time.Duration {
		clock.mu.Lock()
		defer clock.mu.Unlock()
		clock.stopped = true
		clock.timer.Stop()
		if clock.pauses == 0 {
			clock.left -= time.Since(clock.since)
		}
		cancel(nil)
		return limit - clock.left
	}
}

func pauseClock(ctx context.Context) (resume func()) {
	clock, ok := ctx.Value(dialClockKey{}).(*dialClock)
	if !ok {
		return func() {}
	}
	clock.mu.Lock()
	defer clock.mu.Unlock()
	if clock.pauses++; clock.pauses == 1 {
		clock.timer.Stop()
		clock.left -= time.Since(clock.since)
	}
	return func() {
		clock.mu.Lock()
		defer clock.mu.Unlock()
		if clock.pauses--; clock.pauses == 0 && !clock.stopped {
			clock.since = time.Now()
			clock.timer.Reset(clock.left)
		}
	}
}
