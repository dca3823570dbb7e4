// Package registry logs many hosts in to an image registry.
package registry

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
)

// firstLoginTimeout is how long the other hosts wait for one that may be cut off from the registry.
const firstLoginTimeout = 10 * time.Second

// LoginOptions say where and as whom Login logs in.
type LoginOptions struct {
	Registry       string // "" for Docker Hub
	User, Password string
	DryRun         bool // connects to no host
}

// LoggedIn tells how a host keeps a registry's password.
type LoggedIn struct {
	Unencrypted bool // in ~/.docker/config.json
}

// Login logs every host's Docker in to a registry. One host goes first, and
// if the registry refuses it the rest are Skipped, so that a typing mistake locks no account.
func Login(ctx context.Context, pool *hosts.Pool, options LoginOptions) []hosts.Result[LoggedIn] {
	if options.DryRun {
		return hosts.Collect(ctx, pool, func(int, *hosts.Host) (LoggedIn, error) { return LoggedIn{}, nil })
	}
	var (
		turn      = make(chan struct{}, 1)
		answered  = make(chan struct{})
		answer    sync.Once
		refusedOn string
	)
	return hosts.Each(ctx, pool, func(h *hosts.Host, conn hostconn.Host) (LoggedIn, error) {
		h.Step("login", "")
		// A host that hangs must not get the first turn.
		if err := h.Ping(ctx); err != nil {
			return LoggedIn{}, err
		}
		select {
		case turn <- struct{}{}:
			leave := sync.OnceFunc(func() { <-turn })
			defer leave()
			defer time.AfterFunc(firstLoginTimeout, leave).Stop()
		case <-answered:
		}
		select {
		case <-answered:
			if refusedOn != "" {
				return LoggedIn{}, hosts.Skip(fmt.Errorf("not tried, because the registry refused %s", refusedOn))
			}
		default:
		}
		unencrypted, err := docker.Login(ctx, conn.Conn, options.Registry, options.User, options.Password)
		if err == nil || errors.Is(err, docker.ErrLoginRefused) {
			answer.Do(func() {
				if err != nil {
					refusedOn = h.Target.Name
				}
				close(answered)
			})
		}
		return LoggedIn{unencrypted}, err
	})
}
