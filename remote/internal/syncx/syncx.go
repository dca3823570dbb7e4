// Package syncx has the locks, time-outs and back-off that concurrent dials share.
package syncx

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/clock"
)

// A Map holds one value for each key, which starts as the zero value.
type Map[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]*V
}

// Get returns the key's value.
func (m *Map[K, V]) Get(key K) *V {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values == nil {
		m.values = map[K]*V{}
	}
	if m.values[key] == nil {
		m.values[key] = new(V)
	}
	return m.values[key]
}

// A FirstError keeps the first error that it is given.
type FirstError struct {
	mu  sync.Mutex
	err error
}

// Get returns that error, or nil.
func (f *FirstError) Get() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.err
}

// Set does nothing if there is an error already.
func (f *FirstError) Set(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.err == nil {
		f.err = err
	}
}

type semaphore struct {
	once  sync.Once
	slots chan struct{}
}

func (s *semaphore) acquire(ctx context.Context, size int) (release func(), err error) {
	s.once.Do(func() { s.slots = make(chan struct{}, size) })
	defer PauseTimeout(ctx)()
	select {
	case s.slots <- struct{}{}:
		return sync.OnceFunc(func() { <-s.slots }), nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// A Mutex is a lock whose wait ends with a context, and does not count towards its time-out.
type Mutex struct{ semaphore semaphore }

// Lock returns a function that unlocks, and may be called more than once.
func (m *Mutex) Lock(ctx context.Context) (unlock func(), err error) {
	return m.semaphore.acquire(ctx, 1)
}

// A Throttle admits 8 callers at a time, which is fewer than sshd's default MaxStartups.
type Throttle struct{ semaphore semaphore }

// Enter waits as Lock does. A slot is freed after a second at the latest, so that hung callers cannot keep out the rest.
func (t *Throttle) Enter(ctx context.Context) (leave func(), err error) {
	release, err := t.semaphore.acquire(ctx, 8)
	if err != nil {
		return nil, err
	}
	lease := time.AfterFunc(time.Second, release)
	return func() {
		lease.Stop()
		release()
	}, nil
}

// A Backoff is a series of pauses with jitter, which double up to a second.
type Backoff struct {
	First time.Duration
	// PausesTimeout keeps the pauses from counting towards the context's time-out.
	PausesTimeout bool
}

// Retry calls try until it returns false. The error is the context's, if that ends during a pause.
func (b Backoff) Retry(ctx context.Context, try func() (again bool)) error {
	for pause := b.First; try(); pause = min(2*pause, time.Second) {
		if err := b.sleep(ctx, pause/2+rand.N(pause)); err != nil {
			return err
		}
	}
	return nil
}

func (b Backoff) sleep(ctx context.Context, d time.Duration) error {
	if b.PausesTimeout {
		defer PauseTimeout(ctx)()
	}
	return clock.Sleep(ctx, d)
}
