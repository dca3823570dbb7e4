//go:build linux

package soak_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/fleet/fleet/fleet"
	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/remote"
	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

// An operation calls midway when it has got to where it is to be disturbed; with a step, progress does.
type operation struct {
	name, step string
	do         func(ctx context.Context, f *fleet.Fleet, midway func())
}

type onWrite func()

func (w onWrite) Write(p []byte) (int, error) { w(); return len(p), nil }
func (w onWrite) Close() error                { return nil }

func operations(t *testing.T, u *user.User) []operation {
	const talk = "echo up; exec sleep 1d"
	return []operation{
		{"dial", "connect", func(ctx context.Context, f *fleet.Fleet, _ func()) { f.Availability(ctx, fleet.ProbeOptions{}) }},
		{"watch", "", func(ctx context.Context, f *fleet.Fleet, midway func()) {
			f.Watch(ctx, 10*time.Millisecond, fleet.ProbeOptions{}, func(fleet.Result[gpuprobe.Snapshot]) { midway() })
		}},
		{"exec", "", func(ctx context.Context, f *fleet.Fleet, midway func()) {
			f.Exec(ctx, fleet.ExecOptions{
				Command: []string{talk}, Stdin: strings.NewReader(strings.Repeat("unread", 1<<20)),
				Output: func(string) (_, _ io.WriteCloser) { return onWrite(midway), onWrite(midway) },
			})
		}},
		{"put", "put", func(ctx context.Context, f *fleet.Fleet, _ func()) {
			_, _ = f.Put(ctx, fleet.CopyOptions{Sources: []string{u.Path("docker")}, To: "~/there"})
		}},
		{"get", "get", func(ctx context.Context, f *fleet.Fleet, _ func()) {
			f.Get(ctx, fleet.CopyOptions{Sources: []string{"/etc/pam.d"}, To: t.TempDir()})
		}},
		{"run and attach", "", func(ctx context.Context, f *fleet.Fleet, midway func()) {
			started, err := f.Run(ctx, fleet.RunOptions{Command: []string{talk}, NoGPU: true})
			if err != nil || len(started[0].Value) != 1 {
				t.Errorf("no job started: %v, %+v", err, started)
				return
			}
			_, _ = f.Attach(ctx, started[0].Host, started[0].Value[0], onWrite(midway), io.Discard)
		}},
		{"logs", "", func(ctx context.Context, f *fleet.Fleet, midway func()) {
			f.Logs(ctx, f.Jobs(ctx, fleet.Selector{}), fleet.LogOptions{Follow: true}, func(fleet.LogLine) { midway() })
		}},
		{"deploy", "start", func(ctx context.Context, f *fleet.Fleet, _ func()) {
			_, _ = f.Deploy(ctx, fleet.DeployOptions{Service: "train", PerHost: 1, NoPort: true})
		}},
		{"rollout", "claim", func(ctx context.Context, f *fleet.Fleet, _ func()) {
			_, _ = f.Rollout(ctx, fleet.RolloutOptions{Name: "tf", RolloutConfig: fleet.RolloutConfig{Image: "lab/base"}})
		}},
	}
}

func TestAClosedFleetLeavesNoGoroutine(t *testing.T) {
	host := lab.Start(t, lab.HostSpec{GPUs: 2, Docker: true, Compose: lab.ComposeStandalone})[0]
	u := user.New(t, "alice")
	t.Setenv("HOME", u.Home)
	u.Write("fleet.toml", "[limits]\ncpu = 100\nmemory = 100\n")
	u.Write("docker/compose.yaml", "services:\n  train: {image: lab/base, network_mode: none}\n")
	config, err := fleet.LoadConfig(u.Dir, "")
	must(t, err)
	targets, err := config.Select([]string{host.Name}, nil)
	must(t, err)
	ssh := remote.Options{ConfigFile: lab.SSHConfig(t, "alice"), Timeout: time.Minute}
	before := goleak.IgnoreCurrent()

	for _, op := range operations(t, u) {
		for _, cut := range []bool{false, true} {
			name := fmt.Sprintf("%s (link cut: %t)", op.name, cut)
			ctx, cancel := context.WithCancel(t.Context())
			var disturbed atomic.Bool
			midway := func() {
				if disturbed.Swap(true) {
					return
				}
				if cut {
					host.Cut(t)
				}
				time.AfterFunc(20*time.Millisecond, cancel)
			}
			f := fleet.New(config, targets, fleet.Options{SSH: ssh, Progress: func(event fleet.Event) {
				if op.step != "" && event.Step == op.step {
					midway()
				}
			}})
			op.do(ctx, f, midway)
			must(t, f.Close())
			if !disturbed.Load() {
				t.Errorf("%s ended before it was disturbed", name)
			}
			// Before the link is back, which would free whatever waits for the host.
			err := goleak.Find(before)
			for tries := 0; err != nil && tries < 40; tries++ {
				err = goleak.Find(before)
			}
			if err != nil {
				t.Fatalf("after %s: %v", name, err)
			}
			host.Mend(t)
		}
	}
}
