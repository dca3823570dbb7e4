//go:build linux

package tunnel

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/fleet/fleet/internal/container"
	"github.com/fleet/fleet/internal/relay"
)

func portAt(inContainer, listening int) container.Port {
	return container.Port{PortPair: container.PortPair{Wanted: listening, Container: inContainer}, Listening: listening}
}

func TestChoosePorts(t *testing.T) {
	web, notebook, fleetPort := portAt(80, 80), portAt(8888, 8890), portAt(20001, 20001)
	type ports = []container.Port
	for name, test := range map[string]struct {
		declared         ports
		fleetPort, asked int
		want             ports
	}{
		"the declared ones first":        {ports{web, notebook}, 20001, 0, ports{web, notebook, fleetPort}},
		"only $FLEET_PORT":               {nil, 20001, 0, ports{fleetPort}},
		"no $FLEET_PORT":                 {ports{web}, 0, 0, ports{web}},
		"none":                           {},
		"$FLEET_PORT once":               {ports{fleetPort}, 20001, 0, ports{fleetPort}},
		"an undeclared one":              {ports{web}, 20001, 81, ports{portAt(81, 81)}},
		"a notebook by its usual port":   {ports{web, notebook}, 20001, 8888, ports{notebook}},
		"a notebook by where it listens": {ports{web, notebook}, 20001, 8890, ports{notebook}},
	} {
		if got := choosePorts(test.declared, test.fleetPort, test.asked); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func mustListen(t *testing.T, listen func() (net.Listener, error)) (net.Listener, int) {
	t.Helper()
	listener, err := listen()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener, listener.Addr().(*net.TCPAddr).Port
}

func anyPort() (net.Listener, error) { return listenLocally(0) }

func TestATunnelOnTheJobsOwnMachineLeavesItsPortAlone(t *testing.T) {
	listener, free := mustListen(t, anyPort)
	listener.Close()
	beside := &tunnel{relay: &relay.Client{Job: relay.Job{Network: relay.Network()}}}
	if _, got := mustListen(t, func() (net.Listener, error) { return beside.listen(portAt(free, free)) }); got == free {
		t.Errorf("the tunnel has taken the job's port %d", free)
	}
	beside.options.LocalPort = free
	if listener, err := beside.listen(portAt(free, free)); err == nil {
		listener.Close()
		t.Errorf("--port has taken the job's port %d", free)
	}
}

func TestATunnelOutlastsConnectionsThatFindNoServer(t *testing.T) {
	listener, _ := mustListen(t, anyPort)
	told := make(chan Forward, 3)
	tun := &tunnel{
		options: Options{Unanswered: func(forward Forward) { told <- forward }},
		dial: func(context.Context, container.Port) (io.ReadWriteCloser, error) {
			return nil, &relay.RefusedError{Reason: "refused"}
		},
	}
	var group errgroup.Group
	group.Go(func() error { return tun.accept(t.Context(), &group, Forward{listener: listener}) })
	for range cap(told) {
		conn, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.ReadAll(conn) // until the tunnel hangs up
		conn.Close()
	}
	listener.Close()
	if err := group.Wait(); !errors.Is(err, net.ErrClosed) || len(told) != 1 {
		t.Errorf("ended with %v, and told %d times", err, len(told))
	}
}
