package fleet

import (
	"cmp"
	"path/filepath"

	"github.com/fleet/fleet/compose"
)

// mayMeanContainers reports whether it matters that Docker cannot be asked, on a host whose other jobs are seen.
func (f *Fleet) mayMeanContainers(selector Selector, seen []Job) bool {
	namesAnother := len(selector.Patterns) > 0 && len(f.pick(seen, selector)) == 0
	return selector.AllUsers || namesAnother || f.config.usesDocker()
}

func (c *Config) usesDocker() bool {
	dir := cmp.Or(c.Deploy.DockerDir, "docker")
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(c.Root, dir)
	}
	return len(c.Rollouts) > 0 || compose.FindFile(dir) != "" || compose.FindFile(c.Root) != ""
}
