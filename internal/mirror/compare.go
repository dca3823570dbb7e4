package mirror

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// A File is a regular file on the host.
type File struct {
	Name string // in the folder, with slashes
	Size int64
	// Stamp changes whenever the file does. It is "" if that cannot be relied on.
	Stamp string
	// Digest is the SHA-256 of its content, or "" if that is not known.
	Digest string
}

// A Status says how the local copy of a file stands to the host's.
type Status int

// The statuses of a file.
const (
	Outdated Status = iota // it is missing, or the host has other content by now
	Current
	Edited // the user has changed it, and the host has not
)

// NeedsDigest reports whether only the file's Digest can spare copying it again.
func (f *Folder) NeedsDigest(file File) bool {
	local, exists := f.stat(file.Name)
	if !exists {
		return false
	}
	fetched := f.lookUp(file.Name)
	return !fetched.hasStampOf(file) && (file.Size == local.Size() || file.Size == fetched.Size)
}

func (r record) hasStampOf(file File) bool { return file.Stamp != "" && file.Stamp == r.Stamp }

// Compare returns the status of the file's local copy.
func (f *Folder) Compare(file File) Status {
	local, exists := f.stat(file.Name)
	if !exists {
		return Outdated
	}
	fetched := f.lookUp(file.Name)
	if fetched.hasStampOf(file) {
		file.Digest = fetched.Digest
	}
	if file.Digest == "" {
		return Outdated
	}
	if f.localDigest(file, local, fetched) == file.Digest {
		now := record{file.Digest, file.Size, file.Stamp, local.ModTime()}
		if !now.equals(fetched) {
			f.set(file.Name, now)
		}
		return Current
	}
	if file.Digest == fetched.Digest {
		return Edited
	}
	return Outdated
}

func (r record) equals(other record) bool {
	return r.Digest == other.Digest && r.Stamp == other.Stamp && r.Modified.Equal(other.Modified)
}

// localDigest reads the local file only if it has to. It returns "" for one that cannot be equal to the host's.
func (f *Folder) localDigest(file File, local fs.FileInfo, fetched record) string {
	if local.Size() != file.Size {
		return ""
	}
	if local.Size() == fetched.Size && local.ModTime().Equal(fetched.Modified) {
		return fetched.Digest
	}
	return digestOf(f.path(file.Name))
}

// stat describes the local regular file of that name.
func (f *Folder) stat(name string) (info fs.FileInfo, exists bool) {
	if !filepath.IsLocal(filepath.FromSlash(name)) {
		return nil, false
	}
	info, err := os.Lstat(f.path(name))
	return info, err == nil && info.Mode().IsRegular()
}

// digestOf returns "" for a file that cannot be read.
func digestOf(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, file); err != nil {
		return ""
	}
	return hex.EncodeToString(sum.Sum(nil))
}
