package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/slurm"
	"github.com/fleet/fleet/remote"
)

// SchedulerSlurm is the Scheduler of a Slurm cluster's login node.
const SchedulerSlurm = slurm.Kind

// SlurmConfig is a [slurm] table: what jobs ask a cluster for, besides cards.
type SlurmConfig = slurm.Settings

// A SlurmJob is a job's place in a cluster.
type SlurmJob = job.Slurm

// IsCluster reports whether jobs for targets go to Slurm. A login node among other hosts is a usage error.
func (c *Config) IsCluster(targets []remote.Target) (bool, error) {
	configOf := c.hostConfigs()
	i := slices.IndexFunc(targets, func(t remote.Target) bool { return configOf(t).Scheduler != "" })
	if i >= 0 && len(targets) > 1 {
		return true, hint.Usage(fmt.Errorf("%s is a Slurm login node, and jobs cannot be shared between it and other hosts", targets[i].Name),
			"name it alone with 'fleet on %s', or leave it out with 'excluding %[1]s'", targets[i].Name)
	}
	return i >= 0, nil
}

// enterCluster makes conn that of a login node, if the host is one.
func (h *host) enterCluster(ctx context.Context, conn hostconn.Host) (_ hostconn.Host, err error) {
	if h.config.Scheduler != "" && h.cluster.Name == "" {
		h.cluster, err = slurm.Describe(ctx, conn)
	}
	conn.Cluster = h.cluster.Name
	return conn, err
}

var errLoginNode = errors.New("it is a Slurm login node")

// probeCluster shows no cards of the login node's own, so that none is ever claimed.
func (h *host) probeCluster(ctx context.Context) (gpuprobe.Snapshot, error) {
	partitions, err := slurm.Partitions(ctx, hostconn.Host{Conn: h.conn})
	return gpuprobe.Snapshot{
		Login: h.cluster.Login, Partitions: append([]gpuprobe.Partition{}, partitions...),
		Docker: hint.With(errLoginNode, "leave it out of the set; 'fleet run' and 'fleet batch' hand work to Slurm"),
	}, err
}
