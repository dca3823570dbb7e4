package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/remote"
)

// A Tunnel leads from a port on this machine's loopback to a job's notebook.
type Tunnel struct {
	Port  int    // the local one
	Token string // the notebook's, or ""

	listener net.Listener
	conn     *remote.Conn
	address  string
}

// Tunnel listens for connections to the notebook of j, on the named host. With
// port 0 it takes the notebook's own port, or any if that is in use here.
func (f *Fleet) Tunnel(ctx context.Context, hostName string, j Job, port int) (*Tunnel, error) {
	conn, err := f.connectTo(ctx, hostName)
	if err != nil {
		return nil, err
	}
	var endpoint job.Endpoint
	err = byRunner([]Job{j}, func(runner job.Runner, _ []Job) (err error) {
		endpoint, err = runner.Endpoint(ctx, conn, j)
		return err
	})
	if err != nil {
		return nil, err
	}
	t := &Tunnel{Token: endpoint.Token, conn: conn.Conn, address: endpoint.Address}
	if far, err := t.dial(ctx); err != nil {
		return nil, err
	} else if far != nil {
		_ = far.Close()
	}

	listen := func(port int) (net.Listener, error) { return net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port)) }
	if port != 0 {
		t.listener, err = listen(port)
	} else if t.listener, err = listen(j.Port); err != nil {
		t.listener, err = listen(0)
	}
	if err != nil {
		return nil, hint.With(err, "choose another local port with --port")
	}
	t.Port = t.listener.Addr().(*net.TCPAddr).Port
	return t, nil
}

// dial returns neither a connection nor an error while nothing listens yet.
func (t *Tunnel) dial(ctx context.Context) (net.Conn, error) {
	far, err := t.conn.Dial(ctx, t.address)
	refused, isRefusal := errors.AsType[*ssh.OpenChannelError](err)
	switch {
	case err == nil:
		return far, nil
	case isRefusal && refused.Reason == ssh.Prohibited:
		return nil, hint.With(errors.New("the host's sshd forbids port forwarding"), "have AllowTcpForwarding turned on, or deploy with --bind 0.0.0.0")
	case isRefusal || t.conn.Target().IsLocal():
		return nil, nil
	}
	return nil, hint.With(&remote.UnreachableError{Err: fmt.Errorf("the connection was lost: %w", err)}, "the job goes on; open the tunnel again")
}

// Serve forwards connections until ctx ends or the host is lost.
func (t *Tunnel) Serve(ctx context.Context) error {
	var forwarding sync.WaitGroup
	defer forwarding.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	context.AfterFunc(ctx, func() { _ = t.listener.Close() })
	for {
		near, err := t.listener.Accept()
		if err != nil {
			stop(err)
			return context.Cause(ctx)
		}
		forwarding.Go(func() {
			defer near.Close()
			if far, err := t.dial(ctx); err != nil {
				stop(err)
			} else if far != nil {
				relay(ctx, near, far)
			}
		})
	}
}

func relay(ctx context.Context, near, far net.Conn) {
	defer far.Close()
	done := make(chan struct{}, 2)
	pour := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // either end may hang up at any time
		if half, ok := to.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
		done <- struct{}{}
	}
	go pour(near, far)
	go pour(far, near)
	for range 2 {
		select {
		case <-done:
		case <-ctx.Done():
			return
		}
	}
}
