// Package tunnel forwards ports of this machine to those of a job.
package tunnel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/fleet/fleet/internal/container"
	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/enter"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/lists"
	"github.com/fleet/fleet/internal/relay"
)

// A Forward is one port of a tunnel.
type Forward struct {
	Port        int    // the local one
	JobPort     int    // the one that it leads to, inside the job
	Token       string // a notebook's, or ""
	IsFleetPort bool   // JobPort is the job's $FLEET_PORT

	listener net.Listener
	target   container.Port
}

// Options say which ports a tunnel joins.
type Options struct {
	JobPort   int // 0 for those that the job declares, and its $FLEET_PORT
	LocalPort int // of the first forward; 0 for the one that the job is known by, or any if that is in use here

	// Opened is called once all forwards listen, with the job's main port first.
	Opened func([]Forward)
	// Unanswered is called for the first connection of a forward that finds no server.
	Unanswered func(Forward)
}

// A tunnel leads from ports on this machine's loopback to those of a job.
type tunnel struct {
	options  Options
	relay    *relay.Client // nil if the job cannot run it
	dial     dialer
	forwards []Forward
}

// Serve forwards connections to the ports of j until ctx or the job ends, or the host is lost.
func Serve(ctx context.Context, host hostconn.Host, j job.Job, options Options) error {
	if err := check(j, host.Target().Name, options.JobPort); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		t := &tunnel{options: options}
		defer t.stopListening()
		if err := t.open(ctx, host, j); err != nil {
			return err
		}
		options.Opened(t.forwards)
		for _, forward := range t.forwards {
			group.Go(func() error { return t.accept(ctx, group, forward) })
		}
		if t.relay != nil {
			group.Go(t.relay.Wait)
		}
		<-ctx.Done()
		return context.Cause(ctx)
	})
	return group.Wait()
}

func check(j job.Job, hostName string, port int) error {
	if j.Scheduled == nil {
		return enter.Check(j)
	}
	number, node := "PORT", "NODE"
	if port != 0 {
		number = strconv.Itoa(port)
	}
	if j.Scheduled.Nodes != "" && j.Node == nil {
		node = j.Scheduled.Nodes
	}
	return hint.Usage(fmt.Errorf("%s runs under %s, where fleet opens no tunnel", j.Name, j.Scheduled.Scheduler),
		"have its server listen on the node's address, and run: ssh -N -L %s:%s:%[1]s %[3]s", number, node, hostName)
}

func (t *tunnel) open(ctx context.Context, host hostconn.Host, j job.Job) (err error) {
	var (
		declared []container.Port
		token    string
	)
	if j.Kind == job.KindContainer {
		declared, token, err = docker.Ports(ctx, host, j)
		if err != nil {
			return err
		}
	}
	ports, err := t.reach(ctx, host, j, declared)
	if err != nil {
		return err
	}
	if len(ports) == 0 {
		return hint.Usage(fmt.Errorf("%s declares no port, and has no $%s", j.Name, job.PortVariable),
			"name the port, as in: fleet tunnel %s 6006", j.Name)
	}
	for _, port := range ports {
		listener, err := t.listen(port)
		if err != nil {
			return hint.With(err, "choose another local port with --port")
		}
		forward := Forward{Port: listener.Addr().(*net.TCPAddr).Port, JobPort: port.Container, listener: listener, target: port}
		forward.IsFleetPort = t.relay != nil && port.Container == t.relay.Job.Port
		if port.Container == container.NotebookPort {
			forward.Token = token
		}
		t.forwards = append(t.forwards, forward)
	}
	return nil
}

// reach finds the way into the job, and returns the ports to forward.
func (t *tunnel) reach(ctx context.Context, host hostconn.Host, j job.Job, declared []container.Port) ([]container.Port, error) {
	client, err := enter.Relay(ctx, host, j)
	if err == nil {
		t.relay, t.dial = client, throughRelay(client)
		return choosePorts(declared, client.Job.Port, t.options.JobPort), nil
	}
	published := lists.Filter(choosePorts(declared, 0, t.options.JobPort), container.Port.IsPublished)
	if len(published) == 0 {
		return nil, err
	}
	host.Logf("only published ports can be reached: %v", err)
	t.dial = throughSSHD(host.Conn)
	return published, nil
}

func (t *tunnel) listen(port container.Port) (net.Listener, error) {
	// On the job's own network the tunnel would take the port from a server that has yet to start, and lead to itself.
	isBesideJob := t.relay != nil && t.relay.Job.Network != "" && t.relay.Job.Network == relay.Network()
	isChosen := len(t.forwards) == 0 && t.options.LocalPort != 0
	switch {
	case isChosen && isBesideJob && t.options.LocalPort == port.Listening:
		return nil, fmt.Errorf("the job runs on this machine, where port %d is its own", port.Listening)
	case isChosen:
		return listenLocally(t.options.LocalPort)
	case !isBesideJob:
		if listener, err := listenLocally(port.Wanted); err == nil {
			return listener, nil
		}
	}
	return listenLocally(0)
}

func listenLocally(port int) (net.Listener, error) {
	return net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port))
}

func (t *tunnel) stopListening() {
	for _, forward := range t.forwards {
		_ = forward.listener.Close()
	}
}

func (t *tunnel) accept(ctx context.Context, group *errgroup.Group, forward Forward) error {
	tellUnanswered := sync.OnceFunc(func() { t.options.Unanswered(forward) })
	for {
		near, err := forward.listener.Accept()
		if err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		group.Go(func() error {
			defer near.Close()
			far, err := t.dial(ctx, forward.target)
			if _, isRefused := errors.AsType[*relay.RefusedError](err); isRefused {
				tellUnanswered()
				return nil
			}
			if err == nil {
				relay.Join(ctx, near, far)
			}
			return err
		})
	}
}
