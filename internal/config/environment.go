package config

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/job"
)

// An Environment is the [environment] table.
type Environment struct {
	From    string   `toml:"from"`
	Setup   string   `toml:"setup"`
	Files   []string `toml:"files"`
	Modules []string `toml:"modules"`
	Source  []string `toml:"source"`
}

// IsSet reports whether the table asks for anything.
func (e Environment) IsSet() bool { return e.Method() != "" || len(e.Modules)+len(e.Source) > 0 }

// Method returns how the environment is made; "" if nothing is.
func (e Environment) Method() job.Method {
	switch {
	case strings.TrimSpace(e.Setup) != "":
		return job.BySetup
	case path.Base(e.From) == "uv.lock":
		return job.ByUVLock
	case path.Ext(e.From) == ".txt":
		return job.ByRequirements
	case path.Ext(e.From) == ".yml", path.Ext(e.From) == ".yaml":
		return job.ByConda
	}
	return ""
}

func (e Environment) findBadValue() (key, next string) {
	isOutside := func(name string) bool { return !filepath.IsLocal(name) }
	isBlank := func(text string) bool { return strings.TrimSpace(text) == "" }
	switch {
	case e.From != "" && e.Setup != "":
		return "environment.setup", "from and setup both say how the environment is made, so leave one of them out"
	case e.From != "" && e.Method() == "":
		return "environment.from", `name a "uv.lock", a "requirements.txt" or an "environment.yml"; for another tool, write setup and files`
	case e.From != "" && isOutside(e.From):
		return "environment.from", "name a file within the project, from its root"
	case len(e.Files) > 0 && e.Method() == "":
		return "environment.files", "files lists what setup or from reads, so add one of those"
	case slices.ContainsFunc(e.Files, isOutside):
		return "environment.files", "name files or folders within the project, from its root"
	case slices.ContainsFunc(e.Modules, isBlank):
		return "environment.modules", "take the empty entry out"
	case slices.ContainsFunc(e.Source, isBlank):
		return "environment.source", "take the empty entry out"
	}
	return "", ""
}
