package mirror

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// Place puts draft, a whole copy of file or else a link, at file.Name; both lie in the folder. A local file
// that is not as it was fetched is renamed first, and Place returns that name. Otherwise it returns "".
func (f *Folder) Place(draft string, file File) (setAside string, err error) {
	root, err := os.OpenRoot(f.Dir)
	if err != nil {
		return "", err
	}
	defer root.Close()
	name := filepath.FromSlash(file.Name)
	if f.wouldLose(file) {
		setAside = f.freeName(file.Name)
		if err := root.Rename(name, filepath.FromSlash(setAside)); err != nil {
			return "", err
		}
	}
	if err := root.Rename(filepath.FromSlash(draft), name); err != nil {
		return setAside, err
	}
	if placed, isRegular := f.stat(file.Name); isRegular {
		f.set(file.Name, record{file.Digest, placed.Size(), file.Stamp, placed.ModTime()})
	}
	return setAside, nil
}

// wouldLose reads the local file whole, since an edit may have kept its size and time.
func (f *Folder) wouldLose(file File) bool {
	if _, exists := f.stat(file.Name); !exists {
		return false
	}
	local := digestOf(f.path(file.Name))
	return local == "" || local != file.Digest && local != f.lookUp(file.Name).Digest
}

func (f *Folder) freeName(name string) string {
	free := name + ".local"
	for n := 2; ; n++ {
		if _, err := os.Lstat(f.path(free)); err != nil {
			return free
		}
		free = fmt.Sprintf("%s.local%d", name, n)
	}
}

// MakeWay renames a local file or link that stands where name needs a folder, or a folder that
// stands where it needs none. It returns the new name, or "" if nothing was in the way.
func (f *Folder) MakeWay(name string, isFolder bool) (setAside string, err error) {
	if !filepath.IsLocal(filepath.FromSlash(name)) {
		return "", nil // it will not be fetched
	}
	here := ""
	for part := range strings.SplitSeq(name, "/") {
		here = path.Join(here, part)
		info, err := os.Lstat(f.path(here))
		if err != nil {
			break
		}
		needsFolder := here != name || isFolder
		if info.IsDir() != needsFolder {
			setAside = f.freeName(here)
			return setAside, os.Rename(f.path(here), f.path(setAside))
		}
	}
	return "", nil
}
