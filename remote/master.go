package remote

import (
	"context"
	"errors"
	"net"

	"golang.org/x/crypto/ssh"
)

// attachUsersMaster uses the user's ControlMaster, if one is alive.
func (d *Dialer) attachUsersMaster(ctx context.Context, r *route) (sshLink, bool) {
	if r.controlPath == "" {
		return sshLink{}, false
	}
	// Half the time-out is kept for a connection of fleet's own.
	ctx, cancel := context.WithTimeout(ctx, d.options.Timeout/2)
	defer cancel()
	link, err := attachMaster(ctx, r, r.controlPath)
	if err != nil {
		d.logf(r, "no ControlMaster: %v", err)
		return sshLink{}, false
	}
	d.logf(r, "using the ControlMaster at %s", r.controlPath)
	return link, true
}

func attachMaster(ctx context.Context, r *route, path string) (sshLink, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "unix", path)
	if err != nil {
		return sshLink{}, err
	}
	keepOpen := context.AfterFunc(ctx, func() { _ = socket.Close() })
	conn, channels, requests, err := ssh.NewControlClientConn(socket)
	if err == nil {
		err = pingThroughMaster(conn)
	}
	if !keepOpen() {
		err = context.Cause(ctx)
	}
	if err != nil {
		_ = socket.Close()
		return sshLink{}, err
	}
	client := ssh.NewClient(masterConn{conn}, channels, requests)
	return sshLink{client: client, close: client.Close, agentSocket: r.agentSocket, viaMaster: true}, nil
}

// pingThroughMaster proves that the master still reaches the host, which after
// a laptop's sleep it often does not. A refusal is an answer too.
func pingThroughMaster(conn ssh.Conn) error {
	session, _, err := conn.OpenChannel("session", nil)
	if _, refused := errors.AsType[*ssh.OpenChannelError](err); refused {
		return nil
	} else if err != nil {
		return err
	}
	return session.Close()
}

// A masterConn keeps global requests from a master, which they would crash
// along with every session that the user has on it.
type masterConn struct{ ssh.Conn }

func (masterConn) SendRequest(string, bool, []byte) (bool, []byte, error) {
	return false, nil, errors.New("a ControlMaster takes no global requests")
}
