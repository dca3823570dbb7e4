package config

import (
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fleet/fleet/compose"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/tree"
)

// DataFolders returns the [data] table.
func (c *Config) DataFolders() (data job.Data) {
	for _, name := range slices.Sorted(maps.Keys(c.Data)) {
		data = append(data, job.DataFolder{Name: path.Clean(name), Path: path.Clean(c.Data[name])})
	}
	return data
}

func (c *Config) findBadData() (key, next string) {
	others := append([]string{compose.ResultsDir}, c.Deploy.Outputs...)
	for _, name := range slices.Sorted(maps.Keys(c.Data)) {
		key := "data." + name
		inProject, onHost := path.Clean(name), path.Clean(c.Data[name])
		switch {
		case !filepath.IsLocal(name) || inProject == "." || strings.ContainsAny(name, ":\\\n"):
			return key, `the key is a folder's name within the project, with no colon, as in: data = "/scratch/imagenet"`
		case !path.IsAbs(onHost) && !strings.HasPrefix(onHost, "~/"), onHost == "/", strings.ContainsAny(onHost, ":$\n"):
			return key, `write a folder of the hosts such as "/scratch/imagenet" or "~/imagenet", with no variable or colon`
		}
		for _, other := range others {
			other = path.Clean(filepath.ToSlash(other))
			if tree.Within(inProject, other) || tree.Within(other, inProject) {
				return key, fmt.Sprintf("%s is for results or for other data, so choose a name outside it", other)
			}
		}
		others = append(others, inProject)
	}
	return "", ""
}
