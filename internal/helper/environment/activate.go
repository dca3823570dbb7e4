//go:build linux

package environment

import (
	"encoding/json"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/atomicfile"
	"github.com/fleet/fleet/internal/sh"
)

// activation returns the sh that a job reads to enter the environment, once $FLEET_ENV is set.
func (m *maker) activation() string {
	lines := []string{"# fleet-environment 1", `export PATH="$FLEET_ENV/bin:$PATH"`}
	if exists(path.Join(m.prefix(), "pyvenv.cfg")) {
		// "uv run" would make another environment, or tie this one to one job's code.
		lines = append(lines, `export VIRTUAL_ENV="$FLEET_ENV" UV_PROJECT_ENVIRONMENT="$FLEET_ENV" UV_NO_SYNC=1`, "unset PYTHONHOME")
	}
	if exists(path.Join(m.prefix(), "conda-meta")) {
		lines = append(lines, `export CONDA_PREFIX="$FLEET_ENV" CONDA_DEFAULT_ENV="$FLEET_ENV"`)
		lines = append(lines, m.condaExports()...)
		for _, script := range filesIn(path.Join(m.prefix(), "etc/conda/activate.d"), ".sh") {
			lines = append(lines, ". "+sh.Quote(script))
		}
	}
	// As with conda, a package's script may end with any code.
	return strings.Join(append(lines, "true\n"), "\n")
}

// condaExports sets the variables that packages bring, and then those of the file's "variables".
func (m *maker) condaExports() (lines []string) {
	var state struct {
		Variables map[string]string `json:"env_vars"`
	}
	for _, file := range filesIn(path.Join(m.prefix(), "etc/conda/env_vars.d"), ".json") {
		text, _ := os.ReadFile(file)               // then it is no JSON
		_ = json.Unmarshal(text, &state.Variables) // conda too goes on without it
	}
	text, _ := os.ReadFile(path.Join(m.prefix(), "conda-meta/state")) // there mostly is none
	_ = json.Unmarshal(text, &state)
	for _, name := range slices.Sorted(maps.Keys(state.Variables)) {
		if sh.IsName(name) {
			lines = append(lines, "export "+name+"="+sh.Quote(state.Variables[name]))
		}
	}
	return lines
}

// filesIn returns the paths in dir that end so, in order.
func filesIn(dir, suffix string) (paths []string) {
	entries, _ := os.ReadDir(dir) // it may not be there
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), suffix) {
			paths = append(paths, path.Join(dir, entry.Name()))
		}
	}
	return paths
}

// replaceFile never writes into the old file, which may be a hard link into a tool's cache.
func replaceFile(name, text string) error {
	return atomicfile.Write(name, 0o644, func(to io.Writer) error {
		_, err := io.WriteString(to, text)
		return err
	})
}
