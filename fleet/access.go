package fleet

import (
	"context"

	"github.com/fleet/fleet/compose"
	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/remote"
)

// Config returns the configuration that f was made with.
func (f *Fleet) Config() *Config { return f.config }

// Options returns f's options, with the defaults filled in.
func (f *Fleet) Options() Options { return f.options }

// Dial opens a connection of the caller's own, to any host, as f would. It is safe for concurrent use.
func (f *Fleet) Dial(ctx context.Context, target remote.Target) (*remote.Conn, error) {
	return f.dialer.Dial(ctx, target)
}

// IsAsking reports whether a question to the user is open. It is safe for concurrent use.
func (f *Fleet) IsAsking() bool { return f.dialer.IsAsking() }

// ProbeOptions returns how the configuration says to look at a host's cards.
func (c *Config) ProbeOptions(target remote.Target) gpuprobe.Options {
	return gpuprobe.Options{AllowGPUs: c.hostConfigs()(target).AllowGPUs, IgnoreContainers: c.Probe.IgnoreContainers, RemoteDir: c.RemoteDir}
}

// ComposeOptions returns what the configuration says of the project's Compose services.
func (c *Config) ComposeOptions() compose.Options {
	return compose.Options{
		Root: c.Root, Name: c.Project, Origin: c.origin(), RemoteDir: c.RemoteDir, Owner: c.Owner, NoCache: c.Deploy.NoCache,
		DockerDir: c.Deploy.DockerDir, ScriptsDir: c.Deploy.ScriptsDir, EnvFile: c.Deploy.EnvFile, Outputs: c.Deploy.Outputs,
		BuildKey: c.Deploy.BuildSSHKey.Path, NoBuildKey: c.Deploy.BuildSSHKey.Off, ComposeProject: c.Deploy.ComposeProject,
	}
}
