package cli

import (
	"cmp"
	"errors"
	"slices"

	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/dpdispatcher"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/remote"
)

// useMachine takes what the command line leaves open from a machine of dpdispatcher's.
func (a *app) useMachine(m *dpdispatcher.Machine) {
	a.machine = m
	if !a.namesHosts() {
		a.include, a.hostsImplied = []string{m.Host}, true
	}
	a.ssh.Timeout = cmp.Or(a.ssh.Timeout, m.Timeout)
	if m.KeyFile != "" {
		a.ssh.IdentityFiles = append(a.ssh.IdentityFiles, m.KeyFile)
	}
	for _, warning := range m.Warnings {
		a.term.Warn(warning)
	}
}

// mayUpload reports whether the command could send a file of the project to the hosts.
func (l commandLine) mayUpload() bool {
	startsShell := l.name() == "shell" && len(l.arguments) == 0
	return startsShell || slices.Contains([]string{"batch", "run", "deploy", "rollout", "ship", "put"}, l.name())
}

func (a *app) loadConfig() (*config.Config, error) {
	if a.line.name() == "batch" {
		return config.LoadForBatch(".", a.configFile)
	}
	return config.Load(".", a.configFile)
}

// loadHosts returns the configuration and the hosts that the command line selects, as they are now.
func (a *app) loadHosts() (*config.Config, []remote.Target, error) {
	if a.machineFile != "" && a.machine == nil {
		if a.line.mayUpload() { // the machine's file may hold a password
			return nil, nil, hint.Usage(errors.New("--machine goes with dpdispatcher's tasks, and with the commands that look after them"),
				"name the host with 'fleet on HOST'")
		}
		m, err := dpdispatcher.ReadMachine(a.machineFile)
		if err != nil {
			return nil, nil, err
		}
		a.useMachine(m)
	}
	cfg, err := a.loadConfig()
	if err != nil {
		return nil, nil, err
	}
	targets, err := a.selectHosts(cfg)
	if m := a.machine; m != nil {
		cfg.RemoteDir = cmp.Or(m.RemoteDir, cfg.RemoteDir)
		if m.IsSlurm {
			cfg.Hosts = map[string]config.Host{}
			for _, target := range targets {
				cfg.Hosts[target.Host] = config.Host{Scheduler: config.SchedulerSlurm}
			}
		}
	}
	return cfg, targets, err
}
