// Package master is a transport through an OpenSSH ControlMaster or a Server of fleet's own, used as ssh
// itself uses one: each stream is a pair of pipes that the master is handed.
//
// The other way, ssh.NewControlClientConn, is not safe. In that mode OpenSSH
// ends with all of the user's sessions when it is sent a global request, or when
// a client leaves after a channel was refused or while one is being opened.
package master

import (
	"context"
	"io"
	"net"
	"strconv"
	"sync"

	"github.com/fleet/fleet/remote/internal/transport"
)

// A Client is attached to a ControlMaster. It is a transport.Transport.
type Client struct {
	socket  string
	life    context.Context
	end     context.CancelFunc
	onClose func() error
}

// Attach connects to the master at socket. Close calls onClose, once.
func Attach(ctx context.Context, socket string, onClose func() error) (*Client, error) {
	// An idle connection keeps ControlPersist from running out, and sees the master end.
	idle, err := greet(ctx, socket)
	if err != nil {
		return nil, err
	}
	m := &Client{socket: socket, onClose: sync.OnceValue(onClose)}
	m.life, m.end = context.WithCancel(context.Background())
	context.AfterFunc(m.life, func() { _ = idle.Close() })
	go func() {
		defer m.end()
		_, _ = io.Copy(io.Discard, idle)
	}()
	return m, nil
}

// Socket returns where the master listens.
func (m *Client) Socket() string { return m.socket }

// Done is closed when the master has ended, or Close was called.
func (m *Client) Done() <-chan struct{} { return m.life.Done() }

// Ping checks that the master still reaches the host, which after a laptop's
// sleep it often does not. A refusal is an answer too.
func (m *Client) Ping(ctx context.Context) error {
	stream, err := m.request(ctx, sessionRequest("true", false, false), true)
	if isRefusal(err) {
		return nil
	}
	if err != nil {
		return err
	}
	return stream.Close()
}

// Close ends this client's streams, and not the master.
func (m *Client) Close() error {
	m.end()
	return m.onClose()
}

// Start runs a line of sh.
func (m *Client) Start(ctx context.Context, line string, forwardAgent bool) (transport.Channel, error) {
	stream, err := m.request(ctx, sessionRequest(shellPrefix+line+shellSuffix, false, forwardAgent), true)
	if err != nil {
		return nil, err
	}
	return stream, nil
}

// SFTP returns a stream to the host's SFTP service.
func (m *Client) SFTP(ctx context.Context) (io.ReadWriteCloser, error) {
	stream, err := m.request(ctx, sessionRequest("sftp", true, false), true)
	if err != nil {
		return nil, err
	}
	go func() { _, _ = io.Copy(io.Discard, stream.Stderr()) }()
	return stream, nil
}

// Dial opens a TCP connection from the host.
func (m *Client) Dial(ctx context.Context, address string) (net.Conn, error) {
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return nil, err
	}
	stream, err := m.request(ctx, forwardRequest(host, uint32(port)), false)
	if err != nil {
		return nil, err
	}
	return stream, nil
}
