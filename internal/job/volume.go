package job

import (
	"path"
	"strings"
)

// A Volume is a folder or file of the host, and where a container has it.
type Volume struct{ Source, Target string }

// Mounts returns the container's volumes, as its Volumes spell them.
func (c Container) Mounts() (volumes []Volume) {
	for _, text := range c.Volumes {
		source, rest, _ := strings.Cut(text, ":")
		target, _, _ := strings.Cut(rest, ":")
		volumes = append(volumes, Volume{Source: source, Target: path.Clean(target)})
	}
	return volumes
}
