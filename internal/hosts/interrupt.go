package hosts

import (
	"context"
	"time"
)

// cleanupTimeout is how long an interrupted deploy or run still listens to a host, to
// tell what has started and to see it clean up.
const cleanupTimeout = 15 * time.Second

// CleanupContext returns a context that ends a little after ctx.
func CleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(cleanupTimeout, cancel) })
	return longer, func() { stop(); cancel() }
}
