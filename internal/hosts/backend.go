package hosts

import (
	"fmt"

	"github.com/fleet/fleet/internal/backend"
	"github.com/fleet/fleet/internal/backend/direct"
	"github.com/fleet/fleet/internal/backend/slurm"
	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/hint"
)

// NewBackend returns the backend of a host with these settings. It is the only place that names the backends.
func NewBackend(cfg *config.Config, host config.Host) backend.Backend {
	if host.Scheduler == config.SchedulerSlurm {
		return slurm.New(cfg.Slurm)
	}
	return direct.Backend{}
}

// Scheduler returns the scheduler that the pool's jobs go to, or nil if they run on the hosts' own cards.
// A login node among other hosts is a usage error.
func (p *Pool) Scheduler() (backend.Scheduler, error) {
	for _, h := range p.Hosts {
		scheduler, ok := h.Backend.(backend.Scheduler)
		if !ok {
			continue
		}
		if len(p.Hosts) == 1 {
			return scheduler, nil
		}
		name, title := h.Target.Name, scheduler.Capabilities().Scheduler
		return nil, hint.Usage(fmt.Errorf("%s is a %s login node, and jobs cannot be shared between it and other hosts", name, title),
			"name it alone with 'fleet on %s', or leave it out with 'excluding %[1]s'", name)
	}
	return nil, nil
}
