package hosts

import (
	"context"
	"time"

	"github.com/fleet/fleet/gpuprobe"
)

// ProbeOptions steer a probe of the cards.
type ProbeOptions struct {
	// Exec asks every running container for its device nodes.
	Exec bool
	// NoLinks leaves out how the cards are linked, which only placing a job needs.
	NoLinks bool

	ports bool
}

// WithPorts returns options that also list the ports in use.
func WithPorts(options ProbeOptions) ProbeOptions {
	options.ports = true
	return options
}

// ProbeOptions returns how to probe and claim the cards of this host.
func (h *Host) ProbeOptions(options ProbeOptions) gpuprobe.Options {
	cfg := h.Pool.Config
	return gpuprobe.Options{
		Timeout: h.Pool.Options.SSH.Timeout, Exec: options.Exec, AllowGPUs: h.Config.AllowGPUs,
		IgnoreContainers: cfg.Probe.IgnoreContainers, RemoteDir: cfg.RemoteDir, Ports: options.ports, NoLinks: options.NoLinks,
	}
}

// Probe reads the cards of a connected host.
func (h *Host) Probe(ctx context.Context, options ProbeOptions) (gpuprobe.Snapshot, error) {
	h.Step("probe", "")
	probe := h.ProbeOptions(options)
	// Connecting and probing share one time-out, but a probe gets a moment however late it begins.
	probe.Timeout = max(probe.Timeout-h.dialTime, min(probe.Timeout/2, time.Second))
	snapshot, err := h.Backend.Probe(ctx, h.Pool.HostOf(h.Conn), probe)
	h.Warn(snapshot.Warnings...)
	return snapshot, err
}
