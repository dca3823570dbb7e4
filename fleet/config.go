package fleet

import (
	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/job"
)

// A Config is the project's fleet.toml, over the user's, over ~/.fabricrc.
type Config = config.Config

// LoadConfig reads the configuration that applies in dir. file, if not "", is
// read in place of the fleet.toml found upward from dir. No file is needed.
func LoadConfig(dir, file string) (*Config, error) { return config.Load(dir, file) }

type (
	// RolloutConfig is a [rollout.NAME] table of fleet.toml.
	RolloutConfig = config.Rollout
	// SlurmConfig is the [slurm] table of fleet.toml.
	SlurmConfig = job.SchedulerSettings
)
