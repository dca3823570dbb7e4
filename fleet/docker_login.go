package fleet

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

// firstLoginPatience is how long the other hosts wait for one that may be cut off from the registry.
const firstLoginPatience = 10 * time.Second

// DockerLoginOptions say where and as whom DockerLogin logs in.
type DockerLoginOptions struct {
	Registry       string // "" for Docker Hub
	User, Password string
	DryRun         bool // connects to no host
}

// LoggedIn tells how a host keeps a registry's password.
type LoggedIn struct {
	Unencrypted bool // in ~/.docker/config.json
}

// DockerLogin logs every host's Docker in to a registry. One host goes first, and
// if the registry refuses it the rest are Skipped, so that a typing mistake locks no account.
func (f *Fleet) DockerLogin(ctx context.Context, options DockerLoginOptions) []Result[LoggedIn] {
	if options.DryRun {
		return hosts.Collect(ctx, f.pool, func(int, *hosts.Host) (LoggedIn, error) { return LoggedIn{}, nil })
	}
	var (
		turn      = make(chan struct{}, 1)
		answered  = make(chan struct{})
		answer    sync.Once
		refusedOn string
	)
	return hosts.Each(ctx, f.pool, func(h *hosts.Host, conn hostconn.Host) (LoggedIn, error) {
		h.Step("login", "")
		// A host that hangs must not get the first turn.
		if err := h.Ping(ctx); err != nil {
			return LoggedIn{}, err
		}
		select {
		case turn <- struct{}{}:
			leave := sync.OnceFunc(func() { <-turn })
			defer leave()
			defer time.AfterFunc(firstLoginPatience, leave).Stop()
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
