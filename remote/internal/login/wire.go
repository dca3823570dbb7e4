package login

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/fleet/fleet/internal/hint"
)

// A wire is the stream under an SSH connection. It notes what the ssh package
// does not tell: the server's first bytes, and whether more are coming.
type wire struct {
	net.Conn
	heard, broken atomic.Bool
	silence       *time.Timer // runs until the first byte

	mu       sync.Mutex
	greeting []byte
}

const (
	greetingSize = 256
	// silenceLimit is longer than a live host on another continent takes to greet.
	silenceLimit = 750 * time.Millisecond
)

func openWire(ctx context.Context, r *route, jumpHost *Conn) (*wire, error) {
	silence := time.AfterFunc(silenceLimit, r.onSilent)
	var stream net.Conn
	var err error
	switch {
	case jumpHost != nil:
		stream, err = dialThrough(ctx, jumpHost, r)
	case r.ProxyCommand != "":
		silence.Stop() // many silent hosts would each keep a process and its pipes
		stream, err = startProxy(r.ExpandTokens(r.ProxyCommand))
		if err != nil {
			err = hint.With(fmt.Errorf("its ProxyCommand does not start: %w", err), "check ProxyCommand in your ssh config")
		}
	default:
		stream, err = dialTCP(ctx, r)
	}
	if err != nil {
		silence.Stop()
		return nil, err
	}
	return &wire{Conn: stream, silence: silence}, nil
}

func dialTCP(ctx context.Context, r *route) (net.Conn, error) {
	var dialer net.Dialer
	if r.BindAddress != "" {
		local, err := net.ResolveTCPAddr(r.Network, net.JoinHostPort(r.BindAddress, "0"))
		if err != nil {
			return nil, hint.With(err, "check BindAddress in your ssh config")
		}
		dialer.LocalAddr = local
	}
	stream, err := dialer.DialContext(ctx, r.Network, r.Address())
	if err != nil {
		return nil, explainConnect(ctx, r, err)
	}
	return stream, nil
}

func (w *wire) Read(data []byte) (int, error) {
	n, err := w.Conn.Read(data)
	if err != nil {
		w.broken.Store(true)
	}
	if n > 0 {
		w.heard.Store(true)
		w.mu.Lock()
		defer w.mu.Unlock()
		if len(w.greeting) == 0 {
			w.silence.Stop()
		}
		w.greeting = append(w.greeting, data[:min(n, greetingSize-len(w.greeting))]...)
	}
	return n, err
}

// preamble returns what came before the SSH version line, and whether that came.
func (w *wire) preamble() (text string, speaksSSH bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	before, _, speaksSSH := bytes.Cut(w.greeting, []byte("SSH-"))
	return string(before), speaksSSH
}

// keepAlive closes a client whose peer has fallen silent. Any byte counts as an
// answer, since a reply may be queued behind a transfer on a slow link.
func (w *wire) keepAlive(client *ssh.Client, ended <-chan struct{}, interval time.Duration, maxMissed int) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	var asking atomic.Bool
	for silent := 0; silent < max(maxMissed, 2); {
		select {
		case <-ended:
			_ = w.Close() // reaps a ProxyCommand
			return
		case <-ticker.C:
		}
		silent++
		if w.heard.Swap(false) {
			silent = 0
		}
		if !asking.Swap(true) {
			go func() {
				defer asking.Store(false)
				_, _, _ = client.SendRequest("keepalive@openssh.com", true, nil)
			}()
		}
	}
	_ = w.Close()
}

// A tunnel is a stream through a jump host that ends as soon as it is closed.
// The channel under it goes on reading until the jump host agrees, which one
// that is cut off, or stuck on a silent peer, may not do.
type tunnel struct {
	net.Conn
	far net.Conn
}

func newTunnel(far net.Conn) *tunnel {
	near, bridge := net.Pipe()
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go relay(far, bridge)
	go relay(bridge, far)
	return &tunnel{near, far}
}

func (t *tunnel) Close() error {
	go func() { _ = t.far.Close() }() // It writes, and so may block.
	return t.Conn.Close()
}
