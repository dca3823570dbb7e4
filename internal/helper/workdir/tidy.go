package workdir

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Tidy removes from dir the files that are still as the manifest has them, Python's bytecode, and
// the folders that are then empty, dir among them. It follows no link, and leaves what it cannot read or remove.
// It returns the manifest of the given files that may still be there.
func Tidy(dir string, given Manifest) Manifest {
	pending := make(map[string]File, len(given.Files))
	for _, file := range given.Files {
		pending[string(file.Path)] = file
	}
	var folders []string
	sawAll := true
	left := Manifest{Version: manifestVersion}
	_ = walk(dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			sawAll = sawAll && os.IsNotExist(err)
			return nil
		}
		if entry.IsDir() {
			folders = append(folders, name)
			return nil
		}
		original, wasGiven := pending[name]
		delete(pending, name)
		if !wasGiven {
			if IsBytecode(name) {
				_ = os.Remove(filepath.Join(dir, name))
			}
			return nil
		}
		now, err := describe(dir, name, entry)
		if err == nil && now == original && os.Remove(filepath.Join(dir, name)) != nil {
			left.Files = append(left.Files, original)
		}
		return nil
	})
	for _, name := range slices.Backward(folders) {
		_ = os.Remove(filepath.Join(dir, name)) // fails unless it is empty
	}
	if !sawAll {
		for _, file := range pending {
			left.Files = append(left.Files, file)
		}
	}
	return left
}
