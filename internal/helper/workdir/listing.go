//go:build linux

package workdir

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/fleet/fleet/internal/job"
)

// A Listing is all that can be seen of a folder without reading its files. Unlike a Manifest it fits only
// the folder that it was made of, and tells of any change there, also of a mode or under a time that was put back.
type Listing map[string]listed

type listed struct {
	Mode    fs.FileMode `json:"m"`
	Size    int64       `json:"s,omitempty"`
	Written int64       `json:"w,omitempty"` // in Unix nanoseconds
	Changed int64       `json:"c,omitempty"`
	Target  job.Text    `json:"t,omitempty"`
}

func listEntry(path string, entry fs.DirEntry) (listed, error) {
	info, err := entry.Info()
	if err != nil {
		return listed{}, err
	}
	l := listed{Mode: info.Mode()}
	switch {
	case entry.IsDir():
	case entry.Type() == fs.ModeSymlink:
		target, err := os.Readlink(path)
		l.Target = job.Text(target)
		return l, err
	default:
		l.Size, l.Written = info.Size(), info.ModTime().UnixNano()
		l.Changed = info.Sys().(*syscall.Stat_t).Ctim.Nano()
	}
	return l, nil
}

// List returns the Listing of dir.
func List(dir string) (Listing, error) {
	listing := Listing{}
	err := walk(dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil {
			listing[name], err = listEntry(filepath.Join(dir, name), entry)
		}
		return err
	})
	return listing, err
}

// Added returns the topmost names that dir has gained. isIntact is false unless all else in it is as it was listed.
func (l Listing) Added(dir string) (added []string, isIntact bool) {
	intact := 0
	err := walk(dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		before, wasListed := l[name]
		if !wasListed {
			added = append(added, name)
			if entry.IsDir() {
				return fs.SkipDir
			}
			return nil
		}
		now, err := listEntry(filepath.Join(dir, name), entry)
		if now == before {
			intact++
		}
		return err
	})
	return added, err == nil && intact == len(l)
}

// RestoreLink makes a listed link again, if it is missing.
func (l Listing) RestoreLink(dir, name string) {
	if target := l[name].Target; target != "" {
		_ = os.Symlink(string(target), filepath.Join(dir, name)) // Added tells whether it is there
	}
}

// Save writes the listing to a file. A name that is not UTF-8 is spoilt, and its folder then never counts as intact.
func (l Listing) Save(file string) error {
	text, err := json.Marshal(l)
	if err != nil {
		return err
	}
	return os.WriteFile(file, text, 0o600)
}

// LoadListing reads what Save has written.
func LoadListing(file string) (l Listing, err error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(text, &l)
	return l, err
}
