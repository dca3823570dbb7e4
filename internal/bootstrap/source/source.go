// Package source gathers the helper's source code, for a client that has to build the helper itself.
// A package can embed only what lies below it, so each top-level folder adds its own files.
package source

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// goMod needs no requirement, since the helper uses only the standard library.
const goMod = "module github.com/fleet/fleet\n\ngo 1.26.0\n"

var folders = map[string]fs.FS{}

// Add notes the files of a folder of the module. It is for init functions.
func Add(folder string, files fs.FS) { folders[folder] = files }

// A Module is the content of each file, by its path from the module's root.
type Module map[string][]byte

// Load returns the helper's module, without tests.
func Load() (Module, error) {
	module := Module{"go.mod": []byte(goMod)}
	for folder, files := range folders {
		err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || strings.HasSuffix(name, "_test.go") {
				return err
			}
			module[path.Join(folder, name)], err = fs.ReadFile(files, name)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return module, nil
}

// Digest tells this version of the source from others.
func (m Module) Digest() string {
	hash := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(m)) {
		fmt.Fprintf(hash, "%s %x\n", name, sha256.Sum256(m[name]))
	}
	return fmt.Sprintf("%.12x", hash.Sum(nil))
}

// Write puts the files into dir.
func (m Module) Write(dir string) error {
	for name, content := range m {
		file := filepath.Join(dir, filepath.FromSlash(name))
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(file, content, 0o600); err != nil {
			return err
		}
	}
	return nil
}
