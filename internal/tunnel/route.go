package tunnel

import (
	"context"
	"errors"
	"io"
	"strconv"

	"golang.org/x/crypto/ssh"

	"github.com/fleet/fleet/internal/container"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/relay"
	"github.com/fleet/fleet/remote"
)

// A dialer connects to a port of the job. It fails with a *relay.RefusedError while nothing listens there.
type dialer func(context.Context, container.Port) (io.ReadWriteCloser, error)

func throughRelay(client *relay.Client) dialer {
	return func(ctx context.Context, port container.Port) (io.ReadWriteCloser, error) {
		return client.Open(ctx, relay.Target{Kind: relay.TCP, Address: ":" + strconv.Itoa(port.Listening)})
	}
}

// throughSSHD reaches the published ports of a container that cannot run the helper, as one without sh.
func throughSSHD(conn *remote.Conn) dialer {
	return func(ctx context.Context, port container.Port) (io.ReadWriteCloser, error) {
		far, err := conn.Dial(ctx, port.Address())
		refused, isRefusal := errors.AsType[*ssh.OpenChannelError](err)
		switch {
		case isRefusal && refused.Reason == ssh.Prohibited:
			return nil, hint.With(errors.New("the container has no shell to enter, and the host's sshd forbids port forwarding"),
				"have AllowTcpForwarding turned on, or deploy with --bind 0.0.0.0")
		case isRefusal, err != nil && conn.Target().IsLocal():
			return nil, &relay.RefusedError{Reason: err.Error()}
		}
		return far, err
	}
}
