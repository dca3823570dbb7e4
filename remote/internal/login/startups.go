package login

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/fleet/fleet/internal/clock"
	"github.com/fleet/fleet/remote/internal/sshconfig"
	"github.com/fleet/fleet/remote/internal/syncx"
)

// An endpoint is an sshd, as far as it can be told from here. Hosts that share
// a ProxyCommand count as one, since it most likely logs in to one jump host.
type endpoint struct {
	via     sshconfig.Request
	address string
}

func (r *route) endpoint() endpoint {
	switch {
	case r.via != nil:
		return endpoint{r.via.request, r.Address()}
	case r.ProxyCommand != "":
		return endpoint{address: r.ProxyCommand}
	}
	return endpoint{address: r.Address()}
}

// startups are the logins under way at one endpoint.
type startups struct {
	throttle syncx.Throttle
	underWay atomic.Int32
	worked   atomic.Bool
}

// A retryableDialError is a connection that sshd closed before any login was tried.
type retryableDialError struct {
	error
	// unsure is set when it may as well have been closed during the login,
	// which recent versions of ssh report in the same words.
	unsure bool
}

func (n retryableDialError) Unwrap() error { return n.error }

// retryPastMaxStartups calls logIn, and again only while sshd drops connections
// before it speaks, as it does past MaxStartups.
func (d *Dialer) retryPastMaxStartups(ctx context.Context, r *route, at endpoint, logIn func() error) error {
	s := d.startups.Get(at)
	var result error
	// If the time runs out, the last drop says more than the context's error.
	_ = syncx.Backoff{First: 50 * time.Millisecond}.Retry(ctx, func() bool {
		crowded, err := s.try(ctx, logIn)
		if err != nil && result != nil && ctx.Err() != nil {
			return false
		}
		result = err
		dropped, wasDropped := errors.AsType[retryableDialError](err)
		again := wasDropped && (!dropped.unsure || crowded && s.letsOthersIn(ctx))
		if again {
			d.logf(r, "turned away; trying again")
		}
		return again
	})
	return result
}

// try also reports whether other logins were under way at the same time.
func (s *startups) try(ctx context.Context, logIn func() error) (crowded bool, err error) {
	leave, err := s.throttle.Enter(ctx)
	if err != nil {
		return false, err
	}
	defer leave()
	crowded = s.underWay.Add(1) > 1
	err = logIn()
	if err == nil {
		s.worked.Store(true)
	}
	return s.underWay.Add(-1) > 0 || crowded, err
}

// letsOthersIn waits to learn whether the same login works for other dials.
func (s *startups) letsOthersIn(ctx context.Context) bool {
	for s.underWay.Load() > 0 && !s.worked.Load() {
		if clock.Sleep(ctx, 50*time.Millisecond) != nil {
			return false
		}
	}
	return s.worked.Load()
}

var (
	// proxyEnded is what ssh adds when its proxy or jump host fails in any way.
	proxyEnded = regexp.MustCompile(`(.*_exchange_identification.*\n)?Connection closed by UNKNOWN port 65535`)
	sureDrop   = regexp.MustCompile(`Exceeded MaxStartups|Not allowed at this time|_exchange_identification`)
	unsureDrop = regexp.MustCompile(`Connection (closed|reset) by \S+ port \d+`)
)

// classifyStderr marks err by what an ssh program wrote as it failed.
func classifyStderr(err error, stderr string) error {
	throughProxy := proxyEnded.MatchString(stderr)
	stderr = proxyEnded.ReplaceAllString(stderr, "")
	switch {
	case strings.Contains(stderr, "Permission denied (") || strings.Contains(stderr, "Too many authentication failures"):
		return refusedError{err}
	case sureDrop.MatchString(stderr):
		return turnedAway("")
	// A master hides what its proxy said.
	case unsureDrop.MatchString(stderr) || throughProxy && strings.TrimSpace(stderr) == "":
		return retryableDialError{error: err, unsure: true}
	}
	return err
}
