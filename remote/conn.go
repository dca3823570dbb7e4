// Package remote works with one host: it connects by SSH or to this machine,
// runs POSIX sh scripts whatever the login shell is, and gives SFTP clients.
package remote

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/remote/internal/sudo"
	"github.com/fleet/fleet/remote/internal/syncx"
	"github.com/fleet/fleet/remote/internal/transport"
)

// sessionTimeout is how long to wait for a host at its MaxSessions to free one.
const sessionTimeout = 20 * time.Second

// A Conn is the one connection to a host. It is safe for concurrent use.
type Conn struct {
	*link

	login    *Conn          // the plain connection that this one was made from, or nil
	sudo     *sudo.Launcher // nil unless scripts run through sudo
	preamble string         // sh that runs before each script
}

// A link is what a Conn shares with those that are made from it.
type link struct {
	target    Target
	transport transport.Transport
	hostKey   ssh.PublicKey
	watchdog  watchdog
	logf      func(format string, args ...any)
	spares    spares

	// sftpServiceFailed is set once sshd's own SFTP service has failed to start.
	sftpServiceFailed atomic.Bool
}

func newConn(target Target, t transport.Transport, options Options) *Conn {
	return &Conn{link: &link{
		target:    target,
		transport: t,
		watchdog:  watchdog{host: target.Name, timeout: options.Timeout},
		logf:      options.Logf,
	}}
}

// Target returns the host that c leads to.
func (c *Conn) Target() Target { return c.target }

// HostKey returns the key or certificate that the host was checked by, or nil if another process made the connection.
func (c *Conn) HostKey() ssh.PublicKey { return c.hostKey }

// Logf passes a line about this host to Options.Logf.
func (c *Conn) Logf(format string, args ...any) {
	c.logf("%s: %s", c.target.Name, fmt.Sprintf(format, args...))
}

// Dial opens a TCP connection from the host to address.
func (c *Conn) Dial(ctx context.Context, address string) (net.Conn, error) {
	stream, err := c.transport.Dial(ctx, address)
	return stream, explainLoss(err)
}

// Close ends the connection and every script that still runs on it.
func (c *Conn) Close() error {
	c.spares.closeReady()
	return c.transport.Close()
}

// awaitSession calls open, and again for as long as the host has no session free.
func awaitSession[T any](ctx context.Context, c *Conn, open func() (T, error)) (session T, err error) {
	giveUp := time.Now().Add(sessionTimeout)
	// The watchdog does not count the pauses, since a host that refuses does not hang.
	backoff := syncx.Backoff{First: 10 * time.Millisecond, PausesTimeout: true}
	var refused bool
	cancelled := backoff.Retry(ctx, func() bool {
		session, err = open()
		_, refused = errors.AsType[*transport.RefusedError](err)
		if refused {
			c.spares.closeReady()
		}
		if refused && time.Until(giveUp) < sessionTimeout-time.Second {
			c.spares.closeOthers()
		}
		return refused && time.Now().Before(giveUp)
	})
	switch {
	case cancelled != nil:
		return session, cancelled
	case refused:
		return session, hint.With(fmt.Errorf("sshd refuses another session: %w", err),
			"fleet needs MaxSessions 2 or more; close shells that share a ControlMaster with it")
	}
	return session, explainLoss(err)
}

// An UnreachableError says that a host could not be reached or logged in to,
// or that the connection was lost. What was under way there may have happened.
type UnreachableError struct{ Err error }

func (e *UnreachableError) Error() string { return e.Err.Error() }
func (e *UnreachableError) Unwrap() error { return e.Err }

// IsUnreachable reports whether err is or wraps an UnreachableError, or says that a script gave no answer.
func IsUnreachable(err error) bool {
	_, unreachable := errors.AsType[*UnreachableError](err)
	return unreachable || errors.Is(err, sh.ErrNoAnswer)
}

// explainLoss makes an UnreachableError of a transport's LostError, and returns other errors as they are.
func explainLoss(err error) error {
	if _, lost := errors.AsType[*transport.LostError](err); !lost || IsUnreachable(err) {
		return err
	}
	return hint.With(&UnreachableError{err}, "jobs there go on; 'fleet ps' shows them when the host answers again")
}
