package hosts

import (
	"context"
	"slices"
	"time"

	"github.com/fleet/fleet/internal/backend"
	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/dockersudo"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/remote"
)

// A Host is one machine of a Pool.
type Host struct {
	Pool   *Pool
	Target remote.Target
	Config config.Host

	Backend backend.Backend

	Conn      *remote.Conn
	forDocker *remote.Conn  // Conn, once it may use Docker through sudo
	asLogin   *remote.Conn  // the same connection without sudo
	KeepOpen  bool          // something lives on Conn between fan-outs
	slot      *slot         // nil outside a fan-out
	dialTime  time.Duration // what the current step has spent of its time-out
	warnings  []string

	lockTimeout time.Duration // for the next claim; 0 for the longest
	WasLocked   bool          // a claim has given way to another client's launch lock
}

// Dial returns the connection without sudo.
func (h *Host) Dial(ctx context.Context) (*remote.Conn, error) {
	if h.Conn == nil {
		h.Step("connect", "")
		err := h.slot.whileDialing(func(markSilent func()) (err error) {
			h.Conn, err = h.Pool.Dialer.DialWith(ctx, h.Target, remote.DialOptions{
				OnSilent:          markSilent,
				AroundFirstAnswer: h.slot.whileStarting,
				OnDone:            func(spent time.Duration) { h.dialTime = spent },
			})
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	if h.Conn == h.forDocker {
		return h.asLogin, nil
	}
	return h.Conn, nil
}

// Connect returns the connection for fleet's own scripts, which under Sudo may use Docker. It dials if it must.
func (h *Host) Connect(ctx context.Context) (hostconn.Host, error) {
	conn, err := h.Dial(ctx)
	if err != nil {
		return hostconn.Host{}, err
	}
	if h.Pool.sudo != nil && h.Conn != h.forDocker {
		h.Step("sudo", "")
		forDocker, err := dockersudo.Connect(ctx, h.Pool.sudo, conn)
		if err != nil {
			return hostconn.Host{}, err
		}
		h.Conn = forDocker
		h.forDocker = forDocker
		h.asLogin = conn
	}
	return h.Backend.Open(ctx, h.Pool.HostOf(h.Conn))
}

// Ping returns when a connected host has run a script.
func (h *Host) Ping(ctx context.Context) error {
	_, err := h.Conn.Run(ctx, sh.Script{Name: "ping", Text: ":", Timeout: h.Pool.Options.SSH.Timeout})
	return err
}

// Disconnect closes the connection, if there is one. The next Connect dials again.
func (h *Host) Disconnect() {
	if h.Conn != nil {
		_ = h.Conn.Close() // fails only if it is dead already
		h.Conn = nil
	}
}

// Step reports what the host is doing now; "" when it is done.
func (h *Host) Step(step, detail string) {
	h.Pool.Options.Progress(Event{Host: h.Target.Name, Step: step, Detail: detail})
}

// Transfer returns a function that shows a count of bytes as the host's progress.
func (h *Host) Transfer(step string) func(done, total int64) {
	return func(done, total int64) {
		h.Pool.Options.Progress(Event{Host: h.Target.Name, Step: step, Done: done, Total: total})
	}
}

// ConnectForUser returns the connection for the user's own commands and files, which under Sudo are root's.
func (h *Host) ConnectForUser(ctx context.Context) (*remote.Conn, error) {
	conn, err := h.Dial(ctx)
	if err != nil || h.Pool.sudo == nil {
		return conn, err
	}
	h.Step("sudo", "")
	return h.Pool.sudo.AsRoot(ctx, conn)
}

// Log returns a function that shows lines of a log as the host's progress.
func (h *Host) Log(step string) func(line string) {
	return func(line string) {
		h.Pool.Options.Progress(Event{Host: h.Target.Name, Step: step, Detail: line, Log: true})
	}
}

// InstallStep is the step in which a host makes an environment.
const InstallStep = "install"

// Warn adds warnings to the host's next Result, each once.
func (h *Host) Warn(warnings ...string) {
	for _, warning := range warnings {
		if !slices.Contains(h.warnings, warning) {
			h.warnings = append(h.warnings, warning)
		}
	}
}
