// Package transfer lists a host's files, and copies files to and from it. All contents travel by SFTP.
//
// Every upload takes the same steps. A script tells what the host has (an inventory), makePlan decides
// what to send, a sender writes that by SFTP, small files as an archive, and a script unpacks it.
package transfer

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"time"
)

// An Entry is a file, folder or link on a host.
type Entry struct {
	Path    string // with slashes, below the folder that was listed
	Mode    fs.FileMode
	Size    int64
	ModTime time.Time // in whole seconds
}

func (e Entry) isLink() bool { return e.Mode&fs.ModeSymlink != 0 }

// A File is a file, folder or link to upload. Its digest is taken once, and it can go to any number of hosts.
type File struct {
	Entry
	// Secret keeps the file out of the host's store.
	Secret bool

	name    string // the Path it was made with, by which a store knows it
	source  string // the local path, unless content holds the bytes
	content []byte
	link    string
	hash    func() (string, error) // of a regular file's content
}

// ReadFile describes the local file or folder source, following a link, for upload as name.
// The content is first read when its digest is needed, and an upload fails if it changes after that.
func ReadFile(name, source string) (File, error) {
	info, err := os.Stat(source)
	if err != nil {
		return File{}, err
	}
	if info.IsDir() {
		return NewFolder(name), nil
	}
	if !info.Mode().IsRegular() {
		return File{}, fmt.Errorf("%s is neither a file nor a folder", source)
	}
	readable, err := os.Open(source)
	if err != nil {
		return File{}, err
	}
	return File{
		Entry:  Entry{Path: name, Mode: LocalMode(info), Size: info.Size(), ModTime: info.ModTime()},
		name:   name,
		source: source,
		hash:   sync.OnceValues(func() (string, error) { return hashFile(source, info.Size()) }),
	}, readable.Close()
}

func hashFile(name string, size int64) (string, error) {
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := sha256.New()
	// A buffer to fit, since most files are far smaller than io.Copy's.
	buffer := make([]byte, min(size+512, 256<<10))
	if _, err := io.CopyBuffer(sum, struct{ io.Reader }{file}, buffer); err != nil {
		return "", err
	}
	return digestOf(sum), nil
}

// LocalMode returns the permissions that a local file or folder is to have on a host.
func LocalMode(info fs.FileInfo) fs.FileMode {
	if runtime.GOOS == "windows" {
		return 0o755 // it reports all as writable by everybody, and nothing as a program
	}
	return info.Mode().Perm()
}

// NewFile describes a file that holds content, which must not be changed afterwards.
func NewFile(name string, mode fs.FileMode, content []byte) File {
	return File{
		Entry:   Entry{Path: name, Mode: mode.Perm(), Size: int64(len(content)), ModTime: time.Now()},
		name:    name,
		content: content,
		hash: sync.OnceValues(func() (string, error) {
			sum := sha256.New()
			sum.Write(content)
			return digestOf(sum), nil
		}),
	}
}

// NewFolder describes a folder, which may stay empty.
func NewFolder(name string) File { return File{Entry: Entry{Path: name, Mode: fs.ModeDir | 0o755}} }

// NewLink describes a symbolic link to target.
func NewLink(name, target string) File {
	return File{Entry: Entry{Path: name, Mode: fs.ModeSymlink}, link: target}
}

// StartHashing takes the files' digests in the background, so that this overlaps with connecting.
func StartHashing(files []File) {
	files = slices.Clone(files)
	go func() {
		for _, f := range files {
			f.contentDigest()
		}
	}()
}

// Digest differs between files that differ in kind, mode or content.
func (f File) Digest() string {
	return f.contentDigest() + "-" + strconv.FormatUint(uint64(f.Mode.Perm()), 8)
}

func (f File) contentDigest() string {
	switch {
	case f.Mode.IsDir():
		return "folder"
	case f.hash == nil:
		return "link " + f.link
	}
	digest, err := f.hash()
	if err != nil {
		return "unreadable" // no host has such a file, and sending it tells why
	}
	return digest
}

func digestOf(sum hash.Hash) string { return hex.EncodeToString(sum.Sum(nil)[:16]) }

// timeOnHost lies in the past, so that a later write on the host can be told from the upload.
func (f File) timeOnHost(now time.Time) time.Time {
	return time.Unix(max(min(f.ModTime.Unix(), now.Unix()-2), 0), 0)
}

// A Loaded is a file as an Upload would leave it on a host, for a caller that takes it there by itself.
type Loaded struct {
	Content   []byte
	ModTime   time.Time
	StoreName string
}

// Load reads a regular file. It fails if the content is no longer that of the digest.
func (f File) Load() (Loaded, error) {
	source, err := f.open()
	if err != nil {
		return Loaded{}, err
	}
	defer source.Close()
	content, err := io.ReadAll(source)
	return Loaded{Content: content, ModTime: f.timeOnHost(time.Now()), StoreName: f.storeName()}, err
}

var errChanged = errors.New("it changed while it was being sent")

// A sourceError is the fault of a local file, which no other way of sending would mend.
type sourceError struct {
	path string
	err  error
}

func (e *sourceError) Error() string { return fmt.Sprintf("upload of %s: %v", e.path, e.err) }
func (e *sourceError) Unwrap() error { return e.err }

// open returns exactly the content that the digest was taken of, or else a *sourceError.
func (f File) open() (io.ReadCloser, error) {
	if f.source == "" {
		return io.NopCloser(bytes.NewReader(f.content)), nil
	}
	source, err := os.Open(f.source)
	if err != nil {
		return nil, &sourceError{f.Path, err}
	}
	return &checkedReader{ReadCloser: source, file: f, sum: sha256.New(), left: f.Size}, nil
}

type checkedReader struct {
	io.ReadCloser
	file File
	sum  hash.Hash
	left int64
}

func (r *checkedReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	r.sum.Write(p[:n])
	r.left -= int64(n)
	if err := r.check(err); err != nil {
		return 0, &sourceError{r.file.Path, err}
	}
	return n, err
}

func (r *checkedReader) check(readErr error) error {
	if r.left < 0 {
		return errChanged
	}
	if !errors.Is(readErr, io.EOF) {
		return readErr
	}
	digest, err := r.file.hash()
	if err != nil {
		return err
	}
	if r.left > 0 || digestOf(r.sum) != digest {
		return errChanged
	}
	return nil
}
