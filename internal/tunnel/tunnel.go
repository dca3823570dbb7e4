// Package tunnel forwards ports of this machine to those of a job.
package tunnel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/errgroup"

	"github.com/fleet/fleet/internal/container"
	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/remote"
)

// A Tunnel leads from ports on this machine's loopback to those of a job.
type Tunnel struct {
	Forwards []Forward // the job's main port first

	conn *remote.Conn
}

// A Forward is one port of a Tunnel.
type Forward struct {
	Port    int    // the local one
	JobPort int    // the one that it leads to, inside the job
	Token   string // a notebook's, or ""

	listener net.Listener
	address  string // as the host reaches it
}

// Options say which ports a Tunnel joins.
type Options struct {
	JobPort   int // 0 for all that the job publishes
	LocalPort int // of the first forward; 0 for the one that the job is known by, or any if that is in use here
}

// Open listens for connections to the ports of j, on the named host.
func Open(ctx context.Context, pool *hosts.Pool, hostName string, j job.Job, options Options) (*Tunnel, error) {
	conn, err := pool.Connect(ctx, hostName)
	if err != nil {
		return nil, err
	}
	ports, token, err := docker.Ports(ctx, conn, j)
	if err != nil {
		return nil, err
	}
	ports, err = choosePorts(j, ports, options.JobPort)
	if err != nil {
		return nil, err
	}
	t := &Tunnel{conn: conn.Conn}
	if far, err := t.dial(ctx, ports[0].Address()); err != nil {
		return nil, err
	} else if far != nil {
		_ = far.Close()
	}

	for i, port := range ports {
		var listener net.Listener
		if i == 0 && options.LocalPort != 0 {
			listener, err = listenLocally(options.LocalPort)
		} else {
			listener, err = listenPreferring(port.Wanted)
		}
		if err != nil {
			t.stopListening()
			return nil, hint.With(err, "choose another local port with --port")
		}
		forward := Forward{Port: listener.Addr().(*net.TCPAddr).Port, JobPort: port.Container, listener: listener, address: port.Address()}
		if port.Container == container.NotebookPort {
			forward.Token = token
		}
		t.Forwards = append(t.Forwards, forward)
	}
	return t, nil
}

func choosePorts(j job.Job, ports []container.Port, only int) ([]container.Port, error) {
	if len(ports) == 0 {
		return nil, hint.With(fmt.Errorf("%s publishes no port", j.Name),
			"list the port under the service's 'ports' in the compose file, and start it again")
	}
	if only == 0 {
		return ports, nil
	}
	var published []string
	for _, port := range ports {
		if port.Container == only {
			return []container.Port{port}, nil
		}
		published = append(published, strconv.Itoa(port.Container))
	}
	return nil, hint.With(fmt.Errorf("%s does not publish its port %d", j.Name, only),
		"name one of %s, or none to open them all", strings.Join(published, ", "))
}

// listenPreferring takes any free port if that one is in use.
func listenPreferring(port int) (net.Listener, error) {
	if listener, err := listenLocally(port); err == nil {
		return listener, nil
	}
	return listenLocally(0)
}

func listenLocally(port int) (net.Listener, error) {
	return net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port))
}

func (t *Tunnel) stopListening() {
	for _, forward := range t.Forwards {
		_ = forward.listener.Close()
	}
}

// dial returns neither a connection nor an error while nothing listens yet.
func (t *Tunnel) dial(ctx context.Context, address string) (net.Conn, error) {
	far, err := t.conn.Dial(ctx, address)
	refused, isRefusal := errors.AsType[*ssh.OpenChannelError](err)
	switch {
	case err == nil:
		return far, nil
	case isRefusal && refused.Reason == ssh.Prohibited:
		return nil, hint.With(errors.New("the host's sshd forbids port forwarding"),
			"have AllowTcpForwarding turned on, or deploy with --bind 0.0.0.0")
	case isRefusal || t.conn.Target().IsLocal():
		return nil, nil
	}
	return nil, hint.With(&remote.UnreachableError{Err: fmt.Errorf("the connection was lost: %w", err)},
		"the job goes on; open the tunnel again")
}

// Serve forwards connections until ctx ends or the host is lost.
func (t *Tunnel) Serve(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	context.AfterFunc(ctx, t.stopListening)
	for _, forward := range t.Forwards {
		group.Go(func() error {
			for {
				near, err := forward.listener.Accept()
				if err != nil {
					return cmp.Or(context.Cause(ctx), err)
				}
				group.Go(func() error { return t.handle(ctx, near, forward.address) })
			}
		})
	}
	return group.Wait()
}

func (t *Tunnel) handle(ctx context.Context, near net.Conn, address string) error {
	defer near.Close()
	far, err := t.dial(ctx, address)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	if far != nil {
		relay(ctx, near, far)
	}
	return nil
}

func relay(ctx context.Context, near, far net.Conn) {
	defer far.Close()
	done := make(chan struct{}, 2)
	forward := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // either end may hang up at any time
		if half, ok := to.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
		done <- struct{}{}
	}
	go forward(near, far)
	go forward(far, near)
	for range 2 {
		select {
		case <-done:
		case <-ctx.Done():
			return
		}
	}
}
