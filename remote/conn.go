// Package remote works with one host: it connects by SSH or to this machine,
// runs POSIX sh scripts whatever the login shell is, and moves files.
package remote

import (
	"context"
	"errors"
	"io"
	"net"
	"sync/atomic"

	"golang.org/x/crypto/ssh"

	"github.com/fleet/fleet/internal/sh"
)

// A transport carries commands, files and TCP streams to one host.
type transport interface {
	// start runs a line of sh that needs no quoting beyond single quotes.
	start(ctx context.Context, line string, forwardAgent bool) (channel, error)
	// sftp returns a stream to the host's own SFTP service.
	sftp(ctx context.Context) (io.ReadWriteCloser, error)
	dial(ctx context.Context, address string) (net.Conn, error)
	close() error
}

// A channel is one running command. Reading it gives the command's stdout.
type channel interface {
	io.ReadWriteCloser
	CloseWrite() error
	stderr() io.Reader
	// wait returns the exit code, or an error if the command's end was not seen.
	wait() (int, error)
}

// A Conn is the one connection to a host. It is safe for concurrent use.
type Conn struct {
	target    Target
	transport transport
	watchdog  *watchdog // nil for no time-out
	hostKey   ssh.PublicKey
	logf      func(format string, args ...any)

	// needsOneFile is set unless a process or its pipes carry the connection, which are too dear to keep many of.
	needsOneFile bool

	// elevation is nil unless scripts run through sudo.
	elevation *elevation
	// preamble is sh that runs before each script.
	preamble string

	// noisyLogin is set once the host's own SFTP service has failed to start.
	noisyLogin atomic.Bool
}

// Target returns the host that c leads to.
func (c *Conn) Target() Target { return c.target }

// HostKey returns the key or certificate that the host was checked by, or nil if ssh made the connection.
func (c *Conn) HostKey() ssh.PublicKey { return c.hostKey }

// Dial opens a TCP connection from the host to address.
func (c *Conn) Dial(ctx context.Context, address string) (net.Conn, error) {
	return c.transport.dial(ctx, address)
}

// Close ends the connection and every script that still runs on it.
func (c *Conn) Close() error { return c.transport.close() }

// An UnreachableError says that a host could not be reached or logged in to,
// or that the connection was lost. What was under way there may have happened.
type UnreachableError struct{ Err error }

func (e *UnreachableError) Error() string { return e.Err.Error() }
func (e *UnreachableError) Unwrap() error { return e.Err }

// IsUnreachable reports whether err is or wraps an UnreachableError, or says that a script gave no answer.
func IsUnreachable(err error) bool {
	var unreachable *UnreachableError
	return errors.As(err, &unreachable) || errors.Is(err, sh.ErrNoAnswer)
}
