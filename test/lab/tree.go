package lab

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// tree lays out files below a root. It keeps the first error and does nothing after it, so that nothing is
// written to a place that failed to be covered.
type tree struct {
	root string
	err  error
}

// do makes the parent of path, and then calls step with the whole path.
func (t *tree) do(path string, step func(path string) error) {
	path = filepath.Join(t.root, path)
	if t.err == nil {
		t.err = os.MkdirAll(filepath.Dir(path), 0o755)
	}
	if t.err == nil {
		t.err = step(path)
	}
}

// write replaces a file in one step, and never writes through a link.
func (t *tree) write(path, text string, mode os.FileMode, uid int) {
	t.do(path, func(path string) error {
		draft := path + ".new"
		return errors.Join(os.WriteFile(draft, []byte(text), mode), os.Chown(draft, uid, uid), os.Rename(draft, path))
	})
}

func (t *tree) mkdir(path string, mode os.FileMode, uid int) {
	t.do(path, func(path string) error {
		return errors.Join(os.MkdirAll(path, 0o755), os.Chmod(path, mode), os.Chown(path, uid, uid))
	})
}

func (t *tree) remove(paths ...string) {
	for _, path := range paths {
		if t.err == nil {
			t.err = os.RemoveAll(filepath.Join(t.root, path))
		}
	}
}

func (t *tree) link(path, target string) {
	t.do(path, func(path string) error { return os.Symlink(target, path) })
}

func (t *tree) node(name string, major, minor int) {
	t.do("/dev/"+name, func(path string) error { return makeNode(path, major, minor) })
}

func (t *tree) mount(kind, path, options string) {
	t.do(path, func(path string) error {
		if info, err := os.Lstat(path); err == nil && !info.IsDir() {
			_ = os.Remove(path) // a link would lead the mount out of the tree
		}
		if err := os.MkdirAll(path, 0o755); err != nil {
			return err
		}
		return mount(kind, kind, path, options)
	})
}

func (t *tree) bind(source, path string) {
	t.do(path, func(path string) error {
		info, err := os.Stat(source)
		if err == nil && info.IsDir() {
			err = os.MkdirAll(path, 0o755)
		} else if err == nil {
			err = os.WriteFile(path, nil, 0o755)
		}
		if err != nil {
			return err
		}
		return bind(source, path)
	})
}

// overlay shows lower at target, and keeps all changes to it in scratch.
func overlay(lower, scratch, target string) error {
	for _, dir := range []string{scratch + "/upper", scratch + "/work", target} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	return mount("overlay", "overlay", target, fmt.Sprintf("lowerdir=%s,upperdir=%s/upper,workdir=%[2]s/work", lower, scratch))
}
