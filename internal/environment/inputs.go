package environment

import (
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/lists"
	"github.com/fleet/fleet/internal/textfile"
	"github.com/fleet/fleet/internal/transfer"
	"github.com/fleet/fleet/internal/tree"
)

// inputs collects the paths of a project that making its environment reads.
type inputs struct {
	root     string
	uploaded map[string]transfer.File

	// A change at or below one of these makes another environment.
	paths map[string]bool
	// Editable packages are there while they are installed, but each job imports them from its own code.
	editable map[string]bool
	scanned  map[string]bool // files of requirements, which may name each other
}

func newInputs(root string, uploaded []transfer.File) *inputs {
	in := &inputs{
		root: root, uploaded: map[string]transfer.File{".": transfer.NewFolder(".")},
		paths: map[string]bool{}, editable: map[string]bool{}, scanned: map[string]bool{},
	}
	for _, file := range uploaded {
		in.uploaded[file.Path] = file
	}
	return in
}

func (in *inputs) addTable(table config.Environment) error {
	for _, pattern := range table.Files {
		pattern = path.Clean(filepath.ToSlash(pattern))
		if in.addMatches(pattern) {
			continue
		}
		if err := in.add(pattern, "files"); err != nil {
			return err
		}
	}
	for _, words := range table.Source {
		file := strings.Trim(strings.Fields(words)[0], `'"`)
		in.addMatches(path.Clean(file)) // else it is the host's
	}

	from := path.Clean(table.From)
	switch table.Method() {
	case job.ByUVLock:
		return in.addUVLock(from)
	case job.ByRequirements:
		in.addUVSettings(".")
		return in.addRequirements(from, ".", "from")
	case job.ByConda:
		return in.addCondaFile(from)
	}
	return nil
}

func (in *inputs) local(name string) string { return filepath.Join(in.root, filepath.FromSlash(name)) }

// check returns why hosts do not get a path, which namedBy names.
func (in *inputs) check(name, namedBy string) error {
	if _, isUploaded := in.uploaded[name]; isUploaded {
		return nil
	}
	if tree.Climb(name) > 0 {
		err := fmt.Errorf("%s names %s, which lies outside the project", namedBy, name)
		return hint.With(err, "move it into the project, or name it by its whole path on the hosts")
	}
	if _, err := os.Lstat(in.local(name)); err != nil {
		return hint.With(fmt.Errorf("%s names %s, which the project does not have", namedBy, name), "write that file, or correct the name")
	}
	err := fmt.Errorf("%s names %s, which would not be uploaded", namedBy, name)
	return hint.With(err, "take it out of .fleetignore, outputs and [data]; --dry-run lists the private files that stay here")
}

// add takes in a file or folder, and what the links among them lead to.
func (in *inputs) add(name, namedBy string) error {
	if err := in.check(name, namedBy); err != nil || in.paths[name] {
		return err
	}
	in.paths[name] = true
	for _, file := range in.uploaded {
		if file.Mode&os.ModeSymlink == 0 || !tree.Within(file.Path, name) {
			continue
		}
		target, err := os.Readlink(in.local(file.Path))
		if err != nil || filepath.IsAbs(target) {
			continue
		}
		err = in.add(path.Join(path.Dir(file.Path), filepath.ToSlash(target)), "the link "+file.Path)
		if err != nil && file.Path == name { // a link within a folder may lead nowhere
			return err
		}
	}
	return nil
}

// addMatches takes in the uploaded paths that match a pattern, and reports whether there are any.
func (in *inputs) addMatches(pattern string) (found bool) {
	for name := range in.uploaded {
		if matches, _ := path.Match(pattern, name); matches && name != "." { // a broken pattern matches nothing
			found = in.add(name, pattern) == nil || found
		}
	}
	return found
}

// read takes in a file, and returns its text.
func (in *inputs) read(name, namedBy string) (string, error) {
	if err := in.add(name, namedBy); err != nil {
		return "", err
	}
	return textfile.Read(in.local(name))
}

// addPackageSettings takes in the files that say what the package in a folder needs.
func (in *inputs) addPackageSettings(dir string) {
	for _, pattern := range []string{"pyproject.toml", "setup.py", "setup.cfg", "requirements*"} {
		in.addMatches(path.Join(dir, pattern))
	}
}

func (in *inputs) addEditable(dir, namedBy string) error {
	if err := in.check(dir, namedBy); err != nil {
		return err
	}
	in.editable[dir] = true
	in.addPackageSettings(dir)
	return nil
}

// content returns the files that tell one environment from another, in the order of their paths.
func (in *inputs) content() (files []transfer.File) {
	for _, name := range slices.Sorted(maps.Keys(in.uploaded)) {
		if in.paths[name] || isBelowOneOf(name, in.paths) {
			files = append(files, in.uploaded[name])
		}
	}
	return files
}

// copied returns the paths that the tool gets.
func (in *inputs) copied() []string {
	all := maps.Clone(in.paths)
	maps.Copy(all, in.editable)
	return lists.Filter(slices.Sorted(maps.Keys(all)), func(name string) bool { return !isBelowOneOf(name, all) })
}

func isBelowOneOf(name string, folders map[string]bool) bool {
	for name != "." {
		name = path.Dir(name)
		if folders[name] {
			return true
		}
	}
	return false
}

// inProject returns the path of the project that a tool means by location when it works in dir.
// It reports false for a URL, and for a path that is the host's own.
func inProject(dir, location string) (string, bool) {
	location = strings.Trim(location, `'"`)
	for _, root := range []string{"file:///${PROJECT_ROOT}/", "file://${PROJECT_ROOT}/", "${PROJECT_ROOT}/", "file:"} {
		location = strings.TrimPrefix(location, root)
	}
	isElsewhere := location == "" || path.IsAbs(location) || strings.HasPrefix(location, "~") || strings.ContainsAny(location, ":$")
	return path.Join(dir, location), !isElsewhere
}
