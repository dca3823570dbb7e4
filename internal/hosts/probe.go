package hosts

import (
	"context"
	"errors"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/slurm"
)

// ProbeOptions steer a probe of the cards.
type ProbeOptions struct {
	// Exec asks every running container for its device nodes.
	Exec bool
}

// ProbeOptions returns how to probe and claim the cards of this host.
func (h *Host) ProbeOptions(options ProbeOptions) gpuprobe.Options {
	cfg := h.Pool.Config
	return gpuprobe.Options{
		Timeout: h.Pool.Options.SSH.Timeout, Exec: options.Exec, AllowGPUs: h.Config.AllowGPUs,
		IgnoreContainers: cfg.Probe.IgnoreContainers, RemoteDir: cfg.RemoteDir, LockTimeout: h.lockTimeout,
	}
}

// ConnectAndProbe is Probe for a host that may not be connected.
func (h *Host) ConnectAndProbe(ctx context.Context, options ProbeOptions) (gpuprobe.Snapshot, error) {
	if _, err := h.Connect(ctx); err != nil {
		return gpuprobe.Snapshot{}, err
	}
	return h.Probe(ctx, options)
}

// Probe reads the cards of a connected host.
func (h *Host) Probe(ctx context.Context, options ProbeOptions) (gpuprobe.Snapshot, error) {
	h.Step("probe", "")
	if h.Config.Scheduler != "" {
		return h.probeCluster(ctx)
	}
	probe := h.ProbeOptions(options)
	// Connecting and probing share one time-out, but a probe gets a moment however late it begins.
	probe.Timeout = max(probe.Timeout-h.dialTime, min(probe.Timeout/2, time.Second))
	snapshot, err := gpuprobe.Probe(ctx, h.Conn, probe)
	h.Warn(snapshot.Warnings...)
	return snapshot, err
}

// enterCluster makes conn that of a login node, if the host is one.
func (h *Host) enterCluster(ctx context.Context, conn hostconn.Host) (_ hostconn.Host, err error) {
	if h.Config.Scheduler != "" && h.Cluster.Name == "" {
		h.Cluster, err = slurm.Describe(ctx, conn)
	}
	conn.Cluster = h.Cluster.Name
	return conn, err
}

// ErrLoginNode says why a host has no cards or Docker to use.
var ErrLoginNode = errors.New("it is a Slurm login node")

// probeCluster shows no cards of the login node's own, so that none is ever claimed.
func (h *Host) probeCluster(ctx context.Context) (gpuprobe.Snapshot, error) {
	partitions, err := slurm.Partitions(ctx, hostconn.Host{Conn: h.Conn})
	return gpuprobe.Snapshot{
		Login: h.Cluster.Login, Partitions: append([]gpuprobe.Partition{}, partitions...),
		Docker: hint.With(ErrLoginNode, "leave it out of the set; 'fleet run' and 'fleet batch' hand work to Slurm"),
	}, err
}
