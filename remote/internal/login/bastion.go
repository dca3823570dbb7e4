package login

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/remote/internal/display"
	"github.com/fleet/fleet/remote/internal/syncx"
	"github.com/fleet/fleet/remote/internal/transport"
)

// A bastion is the one connection to a jump host, or the reason there is none.
type bastion struct {
	mu      syncx.Mutex
	conn    *Conn
	failure error
	retryAt time.Time
}

// jumpHost connects to r, or returns the connection that an earlier dial made.
// A failure stands for one time-out, so that the hosts behind it share one try
// and a long-running command still recovers.
func (d *Dialer) jumpHost(ctx context.Context, r *route) (*Conn, error) {
	b := d.bastions.Get(r.request)
	unlock, err := b.mu.Lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if b.conn != nil {
		select {
		case <-b.conn.ended:
		default:
			return b.conn, nil
		}
	}
	if time.Now().Before(b.retryAt) {
		return nil, b.failure
	}
	conn, err := d.connect(ctx, r)
	if err == nil {
		err = d.closeWhenDone(conn)
	}
	if err != nil {
		err = &jumpError{r.host, err}
		if ctx.Err() == nil || syncx.TimedOut(ctx) {
			b.failure = err
			b.retryAt = time.Now().Add(d.options.Timeout)
		}
		return nil, err
	}
	b.conn = conn
	return conn, nil
}

// A jumpError keeps a jump host's text and hint, but not the type of its
// error, which must not be mistaken for a failure of the host behind it.
type jumpError struct {
	host  string
	cause error
}

func (e *jumpError) Error() string { return fmt.Sprintf("jump host %s: %s", e.host, e.cause) }

func (e *jumpError) Unwrap() error {
	return hint.With(errors.New(e.cause.Error()), "%s", hint.Of(e.cause))
}

func dialThrough(ctx context.Context, jumpHost *Conn, r *route) (net.Conn, error) {
	stream, err := jumpHost.Dial(ctx, r.Address())
	if err == nil {
		return newTunnel(stream), nil
	}
	refused, wasRefused := errors.AsType[*ssh.OpenChannelError](err)
	_, refusedByMaster := errors.AsType[*transport.RefusedError](err)
	switch {
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case wasRefused && refused.Reason == ssh.Prohibited:
		return nil, hint.With(fmt.Errorf("jump host %s does not allow forwarding to it", r.via.host),
			"ask that host's admin about AllowTcpForwarding and PermitOpen")
	case refusedByMaster:
		err = errors.New("nothing answers there, or forwarding is not allowed")
	case wasRefused:
		err = errors.New(display.Printable(refused.Message))
	}
	return nil, hint.With(fmt.Errorf("jump host %s cannot reach port %d: %w", r.via.host, r.Port, err),
		"check that the host is up, and that %s knows it as %s", r.via.host, r.Hostname)
}
