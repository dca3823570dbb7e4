package syncx

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

type pausableTimer struct {
	mu      sync.Mutex
	timer   *time.Timer
	left    time.Duration
	since   time.Time
	pauses  int
	stopped bool
}

type timerKey struct{}

type timeoutError time.Duration

func (t timeoutError) Error() string { return fmt.Sprintf("timed out after %s", time.Duration(t)) }

// WithTimeout returns a context that ends after limit, not counting the time in PauseTimeout.
// stop ends the context, and tells how much of the limit was used.
func WithTimeout(ctx context.Context, limit time.Duration) (_ context.Context, stop func() (spent time.Duration)) {
	ctx, cancel := context.WithCancelCause(ctx)
	t := &pausableTimer{left: limit, since: time.Now()}
	t.timer = time.AfterFunc(limit, func() { cancel(timeoutError(limit)) })
	return context.WithValue(ctx, timerKey{}, t), func() time.Duration {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.stopped = true
		t.timer.Stop()
		if t.pauses == 0 {
			t.left -= time.Since(t.since)
		}
		cancel(nil)
		return limit - t.left
	}
}

// TimedOut reports whether the limit of a WithTimeout has ended ctx.
func TimedOut(ctx context.Context) bool {
	_, timedOut := errors.AsType[timeoutError](context.Cause(ctx))
	return timedOut
}

// PauseTimeout stops the clock of the innermost WithTimeout, if there is one. Pauses may overlap.
func PauseTimeout(ctx context.Context) (resume func()) {
	t, ok := ctx.Value(timerKey{}).(*pausableTimer)
	if !ok {
		return func() {}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.pauses++
	if t.pauses == 1 {
		t.timer.Stop()
		t.left -= time.Since(t.since)
	}
	return t.resume
}

func (t *pausableTimer) resume() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.pauses--
	if t.pauses == 0 && !t.stopped {
		t.since = time.Now()
		t.timer.Reset(t.left)
	}
}
