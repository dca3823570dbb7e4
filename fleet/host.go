package fleet

import (
	"context"
	"slices"
	"time"

	"github.com/fleet/fleet/internal/dialtrace"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/internal/slurm"
	"github.com/fleet/fleet/remote"
)

type host struct {
	fleet  *Fleet
	target remote.Target
	config HostConfig

	cluster slurm.Cluster // once a login node has told of it

	conn      *remote.Conn
	forDocker *remote.Conn  // conn, once Sudo has seen to it
	asLogin   *remote.Conn  // what forDocker was made from
	pinned    bool          // something lives on conn between steps
	place     *place        // nil outside forHosts
	dialTime  time.Duration // what the current step has spent of its time-out
	warnings  []string

	lockTimeout time.Duration // for the next claim; 0 for the longest
	wasLocked   bool          // a claim has given way to another client's launch lock
}

// dial returns the connection without sudo.
func (h *host) dial(ctx context.Context) (*remote.Conn, error) {
	if h.conn == nil {
		h.step("connect", "")
		err := h.place.whileWaiting(func(stepAside func()) (err error) {
			trace := dialtrace.Trace{Silent: stepAside, FirstAnswer: h.place.whileWaiting, Spent: func(spent time.Duration) { h.dialTime = spent }}
			h.conn, err = h.fleet.dialer.Dial(dialtrace.With(ctx, trace), h.target)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	if h.conn == h.forDocker {
		return h.asLogin, nil
	}
	return h.conn, nil
}

func (h *host) connect(ctx context.Context) (hostconn.Host, error) {
	conn, err := h.dial(ctx)
	if err != nil {
		return hostconn.Host{}, err
	}
	if h.fleet.sudo != nil && h.conn != h.forDocker {
		h.step("sudo", "")
		forDocker, err := h.fleet.sudo.ForDocker(ctx, conn)
		if err != nil {
			return hostconn.Host{}, err
		}
		h.conn, h.forDocker, h.asLogin = forDocker, forDocker, conn
	}
	return h.enterCluster(ctx, h.fleet.HostOf(h.conn))
}

// ping returns when a connected host has run a script.
func (h *host) ping(ctx context.Context) error {
	_, err := h.conn.Run(ctx, sh.Script{Name: "ping", Text: ":", Timeout: h.fleet.options.SSH.Timeout})
	return err
}

func (h *host) disconnect() {
	if h.conn != nil {
		_ = h.conn.Close() // fails only if it is dead already
		h.conn = nil
	}
}

func (h *host) step(step, detail string) {
	h.fleet.options.Progress(Event{Host: h.target.Name, Step: step, Detail: detail})
}

func (h *host) transfer(step string) func(done, total int64) {
	return func(done, total int64) {
		h.fleet.options.Progress(Event{Host: h.target.Name, Step: step, Done: done, Total: total})
	}
}

// connectForUser returns the connection for the user's own commands and files, which under Sudo are root's.
func (h *host) connectForUser(ctx context.Context) (*remote.Conn, error) {
	conn, err := h.dial(ctx)
	if err != nil || h.fleet.sudo == nil {
		return conn, err
	}
	h.step("sudo", "")
	return h.fleet.sudo.AsRoot(ctx, conn)
}

// log returns a function that shows lines of a log as the host's progress.
func (h *host) log(step string) func(line string) {
	return func(line string) {
		h.fleet.options.Progress(Event{Host: h.target.Name, Step: step, Detail: line, Log: true})
	}
}

func (h *host) warn(warnings ...string) {
	for _, warning := range warnings {
		if !slices.Contains(h.warnings, warning) {
			h.warnings = append(h.warnings, warning)
		}
	}
}
