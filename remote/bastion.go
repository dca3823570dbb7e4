package remote

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/fleet/fleet/internal/hint"
)

// A bastion is the one connection to a jump host, or the reason there is none.
type bastion struct {
	turn    turnstile
	link    access
	failure error
	retryAt time.Time
}

// jumpHost connects to r, or returns the connection that an earlier dial made.
// A failure stands for one time-out, so that the hosts behind it share one try
// and a long-running command still recovers.
func (d *Dialer) jumpHost(ctx context.Context, r *route) (*Conn, error) {
	b := d.bastions.get(r.request)
	leave, err := b.turn.enterAlone(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	if b.link.Conn != nil {
		select {
		case <-b.link.ended:
		default:
			return b.link.Conn, nil
		}
	}
	if time.Now().Before(b.retryAt) {
		return nil, b.failure
	}
	link, err := d.connect(ctx, r)
	if err == nil {
		link, err = d.own(link)
	}
	if err != nil {
		err = &jumpError{r.host, err}
		if _, timedOut := errors.AsType[dialTimeout](context.Cause(ctx)); ctx.Err() == nil || timedOut {
			b.failure, b.retryAt = err, time.Now().Add(d.options.Timeout)
		}
		return nil, err
	}
	b.link = link
	return link.Conn, nil
}

// A jumpError keeps a jump host's text and hint, but not the type of its
// error, which must not be taken for a verdict on the host behind it.
type jumpError struct {
	host  string
	cause error
}

func (e *jumpError) Error() string { return fmt.Sprintf("jump host %s: %s", e.host, e.cause) }

func (e *jumpError) Unwrap() error {
	return hint.With(errors.New(e.cause.Error()), "%s", hint.Of(e.cause))
}

func dialThrough(ctx context.Context, jumpHost *Conn, r *route) (net.Conn, error) {
	stream, err := jumpHost.Dial(ctx, r.address())
	if err == nil {
		return newTunnel(stream), nil
	}
	refused, wasRefused := errors.AsType[*ssh.OpenChannelError](err)
	switch {
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case wasRefused && refused.Reason == ssh.Prohibited:
		return nil, hint.With(fmt.Errorf("jump host %s does not allow forwarding to it", r.via.host),
			"ask that host's admin about AllowTcpForwarding and PermitOpen")
	case errors.Is(err, muxRefusal{}):
		err = errors.New("nothing answers there, or forwarding is not allowed")
	case wasRefused:
		err = errors.New(printable(refused.Message))
	}
	return nil, hint.With(fmt.Errorf("jump host %s cannot reach port %d: %w", r.via.host, r.port, err),
		"check that the host is up, and that %s knows it as %s", r.via.host, r.hostname)
}
