package fleet

import (
	"path/filepath"

	"github.com/fleet/fleet/compose"
	"github.com/fleet/fleet/internal/dotenv"
	"github.com/fleet/fleet/internal/tree"
)

// An Upload lists the Files that go to a host, and those that are LeftOut because they are private.
type Upload = tree.Listing

// JobEnv reads the project's .env, for the jobs that Compose does not start.
func (c *Config) JobEnv() (dotenv.JobEnv, error) {
	name, err := compose.FindEnvFile(c.ComposeOptions())
	if name == "" {
		return dotenv.JobEnv{}, err
	}
	return dotenv.ReadJobEnv(filepath.Join(c.Root, name), name)
}
