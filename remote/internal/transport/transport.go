// Package transport carries commands, SFTP and TCP streams to one host: over Go's SSH client, or to this machine.
package transport

import (
	"context"
	"errors"
	"io"
	"net"
	"time"
)

// A Transport is a logged-in connection. A context governs only the opening of a stream.
type Transport interface {
	// Start runs a line of sh that needs no quoting beyond single quotes.
	Start(ctx context.Context, line string, forwardAgent bool) (Channel, error)
	// SFTP returns a stream to the host's own SFTP service.
	SFTP(ctx context.Context) (io.ReadWriteCloser, error)
	Dial(ctx context.Context, address string) (net.Conn, error)
	// Ping returns nil once the host has answered.
	Ping(ctx context.Context) error
	Close() error
}

// A Channel is one running command. Reading it gives the command's stdout.
type Channel interface {
	io.ReadWriteCloser
	CloseWrite() error
	Stderr() io.Reader
	// Wait returns the exit code, or an error if the command's end was not seen.
	Wait() (int, error)
}

// ErrNoSFTP says that sshd has no SFTP service.
var ErrNoSFTP = errors.New("sshd offers no SFTP")

// A LostError says that the connection has ended.
type LostError struct{ Err error }

func (e *LostError) Error() string { return "the connection was lost: " + e.Err.Error() }
func (e *LostError) Unwrap() error { return e.Err }

// ErrEndNotSeen is the error of a command whose connection ended before it did.
var ErrEndNotSeen = &LostError{errors.New("the command's end was not seen")}

// A RefusedError says that the host would not open a stream, as at its MaxSessions.
type RefusedError struct{ Reason string }

func (e *RefusedError) Error() string { return e.Reason }

// Addressless makes a net.Conn of a stream that has no addresses or deadlines.
type Addressless struct{}

// LocalAddr returns an empty address.
func (Addressless) LocalAddr() net.Addr { return &net.TCPAddr{} }

// RemoteAddr returns an empty address.
func (Addressless) RemoteAddr() net.Addr { return &net.TCPAddr{} }

// SetDeadline fails.
func (Addressless) SetDeadline(time.Time) error { return errors.ErrUnsupported }

// SetReadDeadline fails.
func (Addressless) SetReadDeadline(time.Time) error { return errors.ErrUnsupported }

// SetWriteDeadline fails.
func (Addressless) SetWriteDeadline(time.Time) error { return errors.ErrUnsupported }
