// Package workdir makes the folder that a job works in, and afterwards tells the job's files from those it was given.
package workdir

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/fleet/fleet/internal/atomicfile"
	"github.com/fleet/fleet/internal/job"
)

const manifestVersion = 1

// A Manifest lists the files and links that a folder was given. All else in it is a job's.
type Manifest struct {
	Version int    `json:"version"`
	Files   []File `json:"files"`
}

// A File is what tells a file or link from a changed one.
type File struct {
	Path job.Text `json:"path"`

	Size     int64 `json:"size,omitempty"`
	Modified int64 `json:"modified,omitempty"` // in Unix seconds
	Nanos    int   `json:"nanos,omitempty"`

	Link   bool     `json:"link,omitempty"`
	Target job.Text `json:"target,omitempty"`
}

// Stamp returns the manifest of what dir holds now. It is also that of a Copy of dir.
func Stamp(dir string) (Manifest, error) {
	manifest := Manifest{Version: manifestVersion}
	err := walk(dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		file, err := describe(dir, name, entry)
		manifest.Files = append(manifest.Files, file)
		return err
	})
	return manifest, err
}

func describe(dir, name string, entry fs.DirEntry) (File, error) {
	if entry.Type() == fs.ModeSymlink {
		target, err := os.Readlink(filepath.Join(dir, name))
		return File{Path: job.Text(name), Link: true, Target: job.Text(target)}, err
	}
	info, err := entry.Info()
	if err != nil {
		return File{}, err
	}
	return File{Path: job.Text(name), Size: info.Size(), Modified: info.ModTime().Unix(), Nanos: info.ModTime().Nanosecond()}, nil
}

// Digest is the same for two manifests only if their files are.
func (m Manifest) Digest() string {
	sum := sha256.New()
	_ = json.NewEncoder(sum).Encode(m) // neither can fail
	return hex.EncodeToString(sum.Sum(nil))
}

// Save writes the manifest to a file, whole or not at all.
func (m Manifest) Save(file string) error {
	return atomicfile.Write(file, 0o600, func(w io.Writer) error { return json.NewEncoder(w).Encode(m) })
}

// Load reads a file that Save wrote.
func Load(file string) (Manifest, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return Manifest{}, err
	}
	return Parse(text)
}

// Parse reads what Save wrote. With an error the manifest is empty, so that every file counts as a job's.
func Parse(text []byte) (Manifest, error) {
	var manifest Manifest
	if err := json.Unmarshal(text, &manifest); err != nil {
		return Manifest{}, err
	}
	if manifest.Version != manifestVersion {
		return Manifest{}, fmt.Errorf("the manifest has version %d, and this fleet knows version %d", manifest.Version, manifestVersion)
	}
	return manifest, nil
}

// IsBytecode reports whether a file is one that Python makes again by itself.
func IsBytecode(name string) bool {
	return path.Base(path.Dir(name)) == "__pycache__" && path.Ext(name) == ".pyc"
}

// walk is filepath.WalkDir with names relative to dir. Unlike fs.WalkDir, it takes names that are not UTF-8.
func walk(dir string, visit fs.WalkDirFunc) error {
	return filepath.WalkDir(dir, func(full string, entry fs.DirEntry, walkErr error) error {
		name, err := filepath.Rel(dir, full)
		if err != nil {
			return err
		}
		return visit(filepath.ToSlash(name), entry, walkErr)
	})
}
