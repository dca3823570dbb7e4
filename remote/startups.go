package remote

import (
	"context"
	"errors"
	"math/rand/v2"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/fleet/fleet/internal/clock"
)

// An endpoint is an sshd, as far as it can be told from here. Hosts that share
// a ProxyCommand count as one, since it most likely logs in to one jump host.
type endpoint struct {
	via     request
	address string
}

func (r *route) endpoint() endpoint {
	switch {
	case r.via != nil:
		return endpoint{r.via.request, r.address()}
	case r.proxyCommand != "":
		return endpoint{address: r.proxyCommand}
	}
	return endpoint{address: r.address()}
}

// startups are the logins under way at one endpoint.
type startups struct {
	turn     turnstile
	underWay atomic.Int32
	worked   atomic.Bool
}

// A notNow is a connection that sshd closed before any login was tried.
type notNow struct {
	error
	// unsure is set when it may as well have been closed during the login,
	// which recent versions of ssh report in the same words.
	unsure bool
}

func (n notNow) Unwrap() error { return n.error }

// getPastStartups calls logIn, and again only while sshd turns connections away
// before it speaks, as it does past MaxStartups.
func (d *Dialer) getPastStartups(ctx context.Context, r *route, at endpoint, logIn func() error) error {
	s := d.startups.get(at)
	var turnedAway error
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		crowded, err := s.try(ctx, logIn)
		if err != nil && turnedAway != nil && ctx.Err() != nil {
			return turnedAway
		}
		dropped, wasDropped := errors.AsType[notNow](err)
		worthRetrying := wasDropped && (!dropped.unsure || crowded && s.letsOthersIn(ctx))
		if !worthRetrying {
			return err
		}
		turnedAway = err
		d.logf(r, "turned away; trying again")
		if clock.Sleep(ctx, pause/2+rand.N(pause)) != nil {
			return turnedAway
		}
	}
}

func (s *startups) try(ctx context.Context, logIn func() error) (crowded bool, err error) {
	leave, err := s.turn.enterWithFew(ctx)
	if err != nil {
		return false, err
	}
	defer leave()
	crowded = s.underWay.Add(1) > 1
	if err = logIn(); err == nil {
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

// classifyComplaint marks err by what an ssh program wrote as it failed.
func classifyComplaint(err error, complaint string) error {
	throughProxy := proxyEnded.MatchString(complaint)
	complaint = proxyEnded.ReplaceAllString(complaint, "")
	switch {
	case strings.Contains(complaint, "Permission denied (") || strings.Contains(complaint, "Too many authentication failures"):
		return refusal{err}
	case sureDrop.MatchString(complaint):
		return turnedAway("")
	// A master hides what its proxy said.
	case unsureDrop.MatchString(complaint) || throughProxy && strings.TrimSpace(complaint) == "":
		return notNow{error: err, unsure: true}
	}
	return err
}
