// Package mirror keeps the local folder that a host's results are fetched to.
// It remembers each file as it came, and so tells a copy that is out of date,
// which may be replaced, from one that the user has edited, which never is.
package mirror

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/atomicfile"
	"github.com/fleet/fleet/internal/hint"
)

const indexVersion = 1

// An index is the stored form of what a Folder remembers.
type index struct {
	Version int               `json:"version"`
	Files   map[string]record `json:"files"` // by their path in the folder, with slashes
}

// A record describes a file as it came from the host.
type record struct {
	Digest   string    `json:"sha256"`
	Size     int64     `json:"size"`
	Stamp    string    `json:"stamp,omitempty"` // of the host's file
	Modified time.Time `json:"modified"`        // of the local file, when it last had that digest
}

// A Folder holds one project's results from one host. It is safe for concurrent use.
type Folder struct {
	Dir string

	indexFile string
	mu        sync.Mutex
	files     map[string]record
	changed   bool
}

// Open returns the folder of a host below resultsDir, for the project with that slug. It creates nothing.
func Open(resultsDir, hostFolder, project string) (*Folder, error) {
	f := &Folder{
		Dir: filepath.Join(resultsDir, hostFolder),
		// Not in Dir, where the host could write to it.
		indexFile: filepath.Join(resultsDir, ".fleet", project, hostFolder+".json"),
		files:     map[string]record{},
	}
	text, err := os.ReadFile(f.indexFile)
	if errors.Is(err, fs.ErrNotExist) {
		return f, nil
	}
	stored := index{Files: f.files}
	if err == nil {
		err = json.Unmarshal(text, &stored)
	}
	if err == nil && stored.Version != indexVersion {
		err = errors.New("it is of a later fleet")
	}
	if err != nil {
		return nil, hint.With(fmt.Errorf("cannot read %s: %w", f.indexFile, err), "remove it; fleet then compares the files themselves")
	}
	return f, nil
}

// Save stores what the folder has learned.
func (f *Folder) Save() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.changed {
		return nil
	}
	return atomicfile.Write(f.indexFile, 0o666, func(w io.Writer) error {
		return json.NewEncoder(w).Encode(index{indexVersion, f.files})
	})
}

// Forget takes note that the host no longer has these files. The local ones are
// then the last copies, which a later file of the same name must not replace.
func (f *Folder) Forget(names []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, name := range names {
		if _, known := f.files[name]; known {
			delete(f.files, name)
			f.changed = true
		}
	}
}

// lookUp returns the zero record for a file that is not known.
func (f *Folder) lookUp(name string) record {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.files[name]
}

func (f *Folder) set(name string, r record) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.files[name] = r
	f.changed = true
}

func (f *Folder) path(name string) string { return filepath.Join(f.Dir, filepath.FromSlash(name)) }
