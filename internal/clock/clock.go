// Package clock waits in a way that Ctrl-C can end, at once or a little later.
package clock

import (
	"context"
	"time"
)

// Sleep returns nil after d, or the context's cause if that ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// cleanupTimeout is how long a host gets, after an interrupt, to finish what must not be left half done.
const cleanupTimeout = 15 * time.Second

// CleanupContext returns a context that ends a little after ctx.
func CleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(cleanupTimeout, cancel) })
	return longer, func() { stop(); cancel() }
}

// CleanUp calls end with a CleanupContext. It drops the error, since a host that does not answer cleans up by itself.
func CleanUp(ctx context.Context, end func(context.Context) error) {
	ctx, cancel := CleanupContext(ctx)
	defer cancel()
	_ = end(ctx)
}
