package rollout

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
)

var errSilent = errors.New("silent")

// A pullWatch follows the hosts' progress. Once one has the image, a pull that stays silent for PullTimeout is given up.
type pullWatch struct {
	events    map[string]chan struct{} // by host
	lastEvent atomic.Int64             // when any host's image last made progress, in Unix nanoseconds
	oneIsDone chan struct{}
	markDone  func()
	stop      func()
}

func (r *rollout) watchPulls() *pullWatch {
	w := &pullWatch{events: map[string]chan struct{}{}, oneIsDone: make(chan struct{})}
	w.markDone = sync.OnceFunc(func() { close(w.oneIsDone) })
	for _, h := range r.hosts {
		w.events[h.Target.Name] = make(chan struct{}, 1)
	}
	options := &r.pool.Options
	show := options.Progress
	options.Progress = func(event hosts.Event) {
		w.note(event)
		show(event)
	}
	w.stop = func() { options.Progress = show }
	return w
}

func (w *pullWatch) note(event hosts.Event) {
	if event.Log || event.Done > 0 {
		w.lastEvent.Store(time.Now().UnixNano())
	}
	select {
	case w.events[event.Host] <- struct{}{}:
	default:
	}
}

func (w *pullWatch) silence() time.Duration { return time.Since(time.Unix(0, w.lastEvent.Load())) }

// getImage is h.getImage under the watch.
func (w *pullWatch) getImage(ctx context.Context, h *hostRollout, run int) error {
	r := h.rollout
	limit := time.Duration(r.PullTimeout)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if !r.Ship { // which watches its own bytes
		go w.cancelOnSilence(ctx, h.Target.Name, limit, cancel)
	}
	err := h.getImage(ctx, run)
	if err == nil {
		w.markDone()
	} else if errors.Is(context.Cause(ctx), errSilent) {
		return hint.With(fmt.Errorf("the pull of %s said nothing for %v while other hosts had the image", r.Image, limit),
			"try 'docker pull' on the host; if its link is only slow, raise --pull-timeout")
	}
	return err
}

func (w *pullWatch) cancelOnSilence(ctx context.Context, host string, limit time.Duration, cancel context.CancelCauseFunc) {
	select {
	case <-w.oneIsDone:
	case <-ctx.Done():
	}
	for ctx.Err() == nil {
		select {
		case <-time.After(limit):
			cancel(errSilent)
		case <-w.events[host]:
		case <-ctx.Done():
		}
	}
}
