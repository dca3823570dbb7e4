package batch

import (
	"path/filepath"

	"github.com/fleet/fleet/compose"
	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/textfile"
	"github.com/fleet/fleet/internal/tree"
)

// readEnv reads the project's .env. A service reads it by itself, and a home folder's is no project's.
func (c *code) readEnv(config *config.Config) error {
	if c.onlyInputs {
		return nil
	}
	name, err := compose.FindEnvFile(config.ComposeOptions())
	c.tree.MarkPrivate(name, tree.EnvFile)
	if text, err := textfile.ReadBytes(c.tree.Local(name)); err == nil && name != "" { // reading its values reports a failure
		c.envName, c.envDigest = filepath.ToSlash(name), digest(string(text))
	}
	if err == nil && c.file.Service == "" {
		c.env, err = config.JobEnv()
	}
	return err
}
