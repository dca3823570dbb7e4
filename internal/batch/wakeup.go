package batch

import (
	"context"
	"sync"
	"time"
)

// A wakeup cuts a pause short. The zero value is ready for use.
type wakeup struct {
	once   sync.Once
	signal chan struct{}
}

func (w *wakeup) channel() chan struct{} {
	w.once.Do(func() { w.signal = make(chan struct{}, 1) })
	return w.signal
}

func (w *wakeup) wake() {
	select {
	case w.channel() <- struct{}{}:
	default:
	}
}

// pause reports whether ctx is still alive after it.
func (w *wakeup) pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-w.channel():
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
