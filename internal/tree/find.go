package tree

import (
	"errors"
	"io/fs"
	"path/filepath"
)

// A Found is a file or link that Select would return.
type Found struct {
	Name  string // in the tree
	Local string // where its content is
	Info  fs.FileInfo
}

// Find lists the files and links of Select as they are now. It reads none of them.
func (t *Tree) Find(name string) (found []Found, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.readIgnored(); err != nil {
		return nil, err
	}
	w, err := t.newWalker(selection{name: name})
	if err != nil {
		return nil, err
	}
	w.visit = func(local, name string, info fs.FileInfo) error {
		if info.Mode().IsRegular() && (local == w.top || len(t.followIn) > 0) {
			local, _ = filepath.EvalSymlinks(local) // one that has gone cannot be read
		}
		if info.Mode().IsRegular() || info.Mode().Type() == fs.ModeSymlink {
			found = append(found, Found{name, local, info})
		}
		return nil
	}
	const tries = 5 // an editor's own files come and go under the walk
	for range tries {
		found = nil
		err = w.add(w.top, nil, false)
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return found, err
}
