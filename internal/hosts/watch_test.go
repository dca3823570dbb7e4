package hosts

import (
	"context"
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/remote"
)

// deadHost takes connections and never speaks.
func deadHost(t *testing.T, name string) remote.Target {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return remote.Target{Name: name, Host: "127.0.0.1", Port: listener.Addr().(*net.TCPAddr).Port}
}

func TestDeadHostsDoNotHoldUpAWatchedOne(t *testing.T) {
	const parallel, wantedProbes = 2, 5
	targets := []remote.Target{{Name: remote.Local, Host: remote.Local}}
	for n := range parallel + 1 {
		targets = append(targets, deadHost(t, fmt.Sprint("dead", n)))
	}
	p := New(new(config.Config), targets, Options{Parallel: parallel, SSH: remote.Options{ConfigFile: os.DevNull, Timeout: time.Hour}})
	defer p.Close()
	p.silent = maxSilent

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var probes atomic.Int32
	p.Watch(ctx, 50*time.Millisecond, ProbeOptions{}, func(result Result[gpuprobe.Snapshot]) {
		if result.Host == remote.Local && probes.Add(1) == wantedProbes {
			cancel()
		}
	})
	if probes.Load() < wantedProbes {
		t.Errorf("the live host was probed %d times while the dead ones were waited for, want %d", probes.Load(), wantedProbes)
	}
}
