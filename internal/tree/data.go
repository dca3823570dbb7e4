package tree

import (
	"io/fs"
	"path"
	"path/filepath"
	"slices"
)

// MarkData keeps these folders out of every selection, however it names or reaches them: the hosts have their own.
// Call it before the tree is used.
func (t *Tree) MarkData(names []string) {
	t.data = names
	t.excluded = slices.Concat(t.excluded, names)
}

// InData returns the path in a data folder that name is, or that links lead to from it.
func (t *Tree) InData(name string) (dataName string, isData bool) {
	if len(t.data) == 0 {
		return "", false
	}
	if slices.ContainsFunc(t.data, func(folder string) bool { return Within(name, folder) }) {
		return name, true
	}
	root, resolved := t.resolve("."), t.resolve(name)
	// A data folder may be a link to a sample, which is still the project's under its own name.
	if resolved == "" || Climb(name) == 0 && resolved == filepath.Join(root, filepath.FromSlash(name)) {
		return "", false
	}
	for _, folder := range t.data {
		place := t.resolve(folder)
		_, holdsProject := pathBelow(place, root)
		if below, isBelow := pathBelow(place, resolved); isBelow && !holdsProject {
			return path.Join(folder, below), true
		}
	}
	return "", false
}

// resolve returns where name is once all links are followed, or "" if it is not there.
func (t *Tree) resolve(name string) string {
	resolved, _ := filepath.EvalSymlinks(t.Local(name))
	return resolved
}

func pathBelow(folder, local string) (string, bool) {
	below, err := filepath.Rel(folder, local)
	return filepath.ToSlash(below), err == nil && filepath.IsLocal(below)
}

func (t *Tree) isData(name string) bool {
	_, isData := t.InData(name)
	return isData
}

// givesWayToData reports whether an entry is data, or is a file or link where a folder must lead to some.
func (w *walker) givesWayToData(name string, info fs.FileInfo) bool {
	if info.IsDir() {
		return w.isData(name)
	}
	return slices.ContainsFunc(w.data, func(folder string) bool { return Within(folder, name) })
}
