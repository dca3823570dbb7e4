package remote

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/remote/internal/login"
	"github.com/fleet/fleet/remote/internal/syncx"
)

// laterTimeouts is how many time-outs a host gets once it has answered: by then it may be busy with fleet's own work.
const laterTimeouts = 3

// slowLogin is longer than the rc files of a sound host take.
const slowLogin = 1500 * time.Millisecond

// A watchdog gives up a host that logs in and then hangs, as on a dead NFS home.
// Such a host's sshd goes on answering keep-alives, so nothing else would notice.
type watchdog struct {
	host     string
	timeout  time.Duration
	answered atomic.Bool
	hung     syncx.FirstError // later sessions fail at once, so that a command waits only once

	// aroundFirstAnswer is that of the DialOptions, until the first session takes it.
	aroundFirstAnswer atomic.Pointer[func(wait func(onSilent func()) error) error]
}

// A watchFunc runs start, which must return when a new session has answered or its
// context has ended. waitsFor names what has not answered.
type watchFunc func(ctx context.Context, start func(context.Context) error, waitsFor func() string) error

// watch is the watchFunc for a session that the caller waits for.
func (w *watchdog) watch(ctx context.Context, start func(context.Context) error, waitsFor func() string) error {
	around := w.aroundFirstAnswer.Swap(nil)
	if around == nil {
		return w.limit(ctx, start, waitsFor)
	}
	return (*around)(func(onSilent func()) error {
		defer time.AfterFunc(slowLogin, onSilent).Stop()
		return w.limit(ctx, start, waitsFor)
	})
}

// limit is the watchFunc for a session that opens in the background.
func (w *watchdog) limit(ctx context.Context, start func(context.Context) error, waitsFor func() string) error {
	if err := w.hung.Get(); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	limit := w.timeout
	if w.answered.Load() {
		limit *= laterTimeouts
	}
	began := time.Now()
	limited, stop := syncx.WithTimeout(ctx, limit)
	defer stop()
	err := start(limited)
	if err == nil {
		return nil
	}
	timedOut := syncx.TimedOut(limited)
	if !timedOut && !errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return err
	}
	err = w.explain(waitsFor(), min(time.Since(began), limit))
	if timedOut {
		w.hung.Set(err)
	}
	return err
}

// noteAnswer records that the home folder has answered.
func (w *watchdog) noteAnswer() { w.answered.Store(true) }

func (w *watchdog) explain(what string, waited time.Duration) error {
	err := fmt.Errorf("logged in, but %s gives no answer in %s", what, max(waited.Round(time.Second), min(w.timeout, time.Second)))
	if !w.answered.Load() {
		err = login.AtStage(login.StageSession, err)
	}
	return hint.With(&UnreachableError{err},
		"see whether 'ssh %s ls' hangs, as on a lost NFS server or in an rc file that waits; "+
			"a busy host needs a longer --connect-timeout", w.host)
}
