package fleet

import (
	"os"
	"path/filepath"

	"github.com/fleet/fleet/compose"
)

func (c *Config) isProject() bool {
	if home, err := os.UserHomeDir(); err == nil && filepath.Clean(home) == c.Root {
		return false // a fleet.toml there holds groups; a home is nothing to upload
	}
	_, err := os.Stat(filepath.Join(c.Root, ConfigName))
	return err == nil || compose.FindFile(filepath.Join(c.Root, "docker")) != "" || compose.FindFile(c.Root) != ""
}
