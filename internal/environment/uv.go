package environment

import (
	"cmp"
	"fmt"
	"path"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/tomlfile"
)

// A uvLock has what a uv.lock says of where its packages come from.
type uvLock struct {
	Packages []struct {
		Source uvSource `toml:"source"`
	} `toml:"package"`
}

// A uvSource has one field set, or none for a package from git or a URL.
type uvSource struct {
	Editable  string `toml:"editable"`
	Virtual   string `toml:"virtual"` // a project that is not installed itself
	Directory string `toml:"directory"`
	Path      string `toml:"path"`
	Registry  string `toml:"registry"`
}

// addUVSettings takes in the files by which uv chooses its Python and its indexes.
func (in *inputs) addUVSettings(dir string) {
	for _, name := range []string{".python-version", "uv.toml", "pyproject.toml"} {
		in.addMatches(name)
		in.addMatches(path.Join(dir, name))
	}
}

func (in *inputs) addUVLock(file string) error {
	text, err := in.read(file, "from")
	if err != nil {
		return err
	}
	var lock uvLock
	if err := tomlfile.ParseForeign(text, &lock); err != nil {
		return hint.With(fmt.Errorf("%s: %w", file, err), "'uv lock' writes it anew")
	}
	dir := path.Dir(file)
	if err := in.add(path.Join(dir, "pyproject.toml"), file); err != nil {
		return err
	}
	in.addUVSettings(dir)
	for _, locked := range lock.Packages {
		if err := in.addUVSource(locked.Source, file); err != nil {
			return err
		}
	}
	return nil
}

func (in *inputs) addUVSource(source uvSource, file string) error {
	dir := path.Dir(file)
	if name, isLocal := inProject(dir, source.Editable); isLocal {
		return in.addEditable(name, file)
	}
	if name, isLocal := inProject(dir, source.Virtual); isLocal {
		return in.add(path.Join(name, "pyproject.toml"), file)
	}
	if name, isLocal := inProject(dir, cmp.Or(source.Directory, source.Path, source.Registry)); isLocal {
		return in.add(name, file)
	}
	return nil
}
