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

func (b *wakeup) channel() chan struct{} {
	b.once.Do(func() { b.signal = make(chan struct{}, 1) })
	return b.signal
}

func (b *wakeup) wake() {
	select {
	case b.channel() <- struct{}{}:
	default:
	}
}

func (b *wakeup) pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-b.channel():
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
