package remote

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/pkg/sftp"
)

// A Download copies entries of a folder on a host to a local folder. Nothing is
// written outside that folder, and each file appears whole or not at all.
type Download struct {
	Dir     string  // absolute, on the host
	Entries []Entry // from List
	To      string  // made if need be

	// Exact fetches files that seem unchanged too, and gives them the host's modes whatever the umask.
	Exact bool
	// Place, if not nil, is given a whole copy of every entry, changed or not, and moves it to its name.
	Place func(Draft) error
	// Mounts tell what the links mean that a job made inside a container.
	Mounts []Mount

	DryRun   bool                    // only count what would be fetched
	Progress func(done, total int64) // in bytes; may be nil
}

// A Draft is a file or link that has arrived, and is not yet in its place.
type Draft struct {
	Entry
	Temporary string // where it is, below To
	Digest    string // the SHA-256 of a file
}

// A DownloadResult tells what a Download did.
type DownloadResult struct {
	Fetched, Unchanged int // files
	Bytes              int64
	Skipped            []string // special files, and links that lead out of the folder
}

// ErrUnreadable says that the host does not let a file be read. It wraps fs.ErrPermission.
var ErrUnreadable = fmt.Errorf("%w on the host", fs.ErrPermission)

// AsUnreadable makes the error of a script that was denied a file wrap ErrUnreadable too.
func AsUnreadable(err error) error {
	if exit, ok := errors.AsType[*ExitError](err); ok && strings.Contains(exit.Stderr, "Permission denied") {
		return fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	return err
}

type downloader struct {
	Download
	client  *sftp.Client
	realDir func() (string, error) // Dir, with no link in it
	root    *os.Root
	total   int64
	large   chan struct{} // bounds buffers in flight

	mu           sync.Mutex
	done         int64
	failures     int
	firstFailure error
	result       DownloadResult
}

// Download fetches the entries whose size or time differs from the local copy.
// A file that fails does not stop the others.
func (c *Conn) Download(ctx context.Context, download Download) (DownloadResult, error) {
	if download.DryRun || len(download.Entries) == 0 {
		return download.plan(), nil
	}
	if err := os.MkdirAll(download.To, 0o777); err != nil {
		return DownloadResult{}, err
	}
	root, err := os.OpenRoot(download.To)
	if err != nil {
		return DownloadResult{}, err
	}
	defer root.Close()
	d := &downloader{Download: download, root: root, large: make(chan struct{}, 4)}
	for _, entry := range d.Entries {
		if entry.Mode.IsRegular() {
			d.total += entry.Size
		}
	}
	unfinished := &unfinishedFiles{root: root, names: map[string]bool{}}
	defer unfinished.remove()
	err = c.withSFTP(ctx, func(ctx context.Context, client *sftp.Client) error {
		d.client = client
		d.realDir = sync.OnceValues(func() (string, error) { return client.RealPath(d.Dir) })
		return forEach(ctx, d.Entries, func(entry Entry) error {
			err := d.fetch(entry, unfinished)
			if err == nil || errors.Is(err, sftp.ErrSSHFxConnectionLost) {
				return err
			}
			d.noteFailure(fmt.Errorf("%s: %w", entry.Path, err))
			return nil
		})
	})
	d.mu.Lock()
	defer d.mu.Unlock()
	if err == nil && d.failures > 0 {
		err = fmt.Errorf("%d of %d files were not fetched, such as %w", d.failures, len(d.Entries), d.firstFailure)
	}
	return d.result, err
}

func (d Download) plan() (result DownloadResult) {
	for _, entry := range d.Entries {
		if !entry.Mode.IsRegular() {
			continue
		}
		if have, err := os.Lstat(filepath.Join(d.To, entry.Path)); err == nil && d.skips(entry, have) {
			result.Unchanged++
		} else {
			result.Fetched, result.Bytes = result.Fetched+1, result.Bytes+entry.Size
		}
	}
	return result
}

func (d Download) skips(entry Entry, local fs.FileInfo) bool {
	return !d.Exact && d.Place == nil && entry.sameAs(local)
}

func (e Entry) sameAs(local fs.FileInfo) bool {
	return local.Size() == e.Size && local.ModTime().Equal(e.ModTime)
}

func (d *downloader) fetch(entry Entry, unfinished *unfinishedFiles) error {
	name := filepath.Clean(filepath.FromSlash(entry.Path))
	if !filepath.IsLocal(name) {
		return errors.New("that cannot be the name of a file in the folder")
	}
	if entry.Mode.IsDir() {
		if err := d.root.MkdirAll(name, 0o777); err != nil || !d.Exact {
			return err
		}
		return d.root.Chmod(name, entry.Mode.Perm()|0o700)
	}
	if err := d.root.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	var link string
	if entry.Mode&fs.ModeSymlink != 0 {
		var err error
		if link, err = d.localTarget(entry); err != nil {
			return err
		}
	}
	if link == "" && !entry.Mode.IsRegular() {
		d.note(func() { d.result.Skipped = append(d.result.Skipped, entry.Path) })
		return nil
	}
	if have, err := d.root.Lstat(name); err == nil && link == "" && d.skips(entry, have) {
		d.note(func() { d.result.Unchanged++ })
		d.advance(entry.Size)
		return nil
	}

	draft := Draft{Entry: entry, Temporary: filepath.Join(filepath.Dir(name), ".fleet-"+rand.Text())}
	unfinished.add(draft.Temporary)
	var err error
	if link != "" {
		err = d.root.Symlink(link, draft.Temporary)
	} else {
		draft.Digest, err = d.copy(entry, draft.Temporary)
	}
	if err != nil {
		return err
	}
	if d.Place != nil {
		err = d.Place(draft)
	} else {
		err = d.root.Rename(draft.Temporary, name)
	}
	if err == nil {
		unfinished.forget(draft.Temporary)
	}
	return err
}

func (d *downloader) copy(entry Entry, name string) (digest string, err error) {
	if entry.Size > 256<<10 {
		d.large <- struct{}{}
		defer func() { <-d.large }()
	}
	source, err := d.client.Open(path.Join(d.Dir, entry.Path))
	if errors.Is(err, fs.ErrPermission) {
		return "", ErrUnreadable
	} else if err != nil {
		return "", err
	}
	defer source.Close()
	file, err := d.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, entry.Mode.Perm()|0o600)
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	size, err := source.WriteTo(countingWriter{io.MultiWriter(file, sum), d.advance})
	if err == nil && d.Exact {
		err = file.Chmod(entry.Mode.Perm())
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return "", err
	}
	// A job that rewrites a checkpoint cuts it short first.
	if old, err := d.root.Lstat(filepath.FromSlash(entry.Path)); err == nil && old.Size() > size {
		if now, err := source.Stat(); err != nil || size != entry.Size || !entry.sameAs(now) {
			return "", errors.New("it was being rewritten, so the earlier copy is kept")
		}
	}
	d.note(func() { d.result.Fetched, d.result.Bytes = d.result.Fetched+1, d.result.Bytes+size })
	return hex.EncodeToString(sum.Sum(nil)), d.root.Chtimes(name, entry.ModTime, entry.ModTime)
}

// noteFailure keeps the first failure, but ErrUnreadable only while there is no other kind.
func (d *downloader) noteFailure(err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.failures++
	if d.firstFailure == nil || errors.Is(d.firstFailure, ErrUnreadable) && !errors.Is(err, ErrUnreadable) {
		d.firstFailure = err
	}
}

func (d *downloader) note(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
}

func (d *downloader) advance(n int64) {
	d.note(func() {
		if d.done += n; d.Progress != nil {
			d.Progress(min(d.done, d.total), d.total)
		}
	})
}

type countingWriter struct {
	io.Writer
	count func(int64)
}

func (w countingWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	w.count(int64(n))
	return n, err
}

// unfinishedFiles lets an interrupted Download clean up for workers that are
// still blocked on a dead link.
type unfinishedFiles struct {
	root  *os.Root
	mu    sync.Mutex
	names map[string]bool
}

func (u *unfinishedFiles) add(name string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.names[name] = true
}

func (u *unfinishedFiles) forget(name string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	delete(u.names, name)
}

func (u *unfinishedFiles) remove() {
	u.mu.Lock()
	defer u.mu.Unlock()
	for name := range u.names {
		_ = u.root.Remove(name)
	}
}
