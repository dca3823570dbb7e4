package transfer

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

	"github.com/fleet/fleet/remote"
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
	if exit, ok := errors.AsType[*remote.ExitError](err); ok && strings.Contains(exit.Stderr, "Permission denied") {
		return fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	return err
}

// Run fetches the entries whose size or time differs from the local copy. A file that fails does not stop the others.
func (d Download) Run(ctx context.Context, server Server) (DownloadResult, error) {
	results, errs := DownloadAll(ctx, server, []Download{d}, d.Progress)
	return results[0], errs[0]
}

// DownloadAll runs many downloads in the round trips of one, and returns a result and an error for each.
// progress, which may be nil, counts them all, in place of their own.
func DownloadAll(ctx context.Context, server Server, downloads []Download, progress func(done, total int64)) ([]DownloadResult, []error) {
	results, errs := make([]DownloadResult, len(downloads)), make([]error, len(downloads))
	large := make(chan struct{}, largeFilesAtOnce)
	received := newMeter(progress)
	defer received.stop()
	started := map[int]*downloader{}
	var tasks []downloadTask
	for i, download := range downloads {
		if download.DryRun || len(download.Entries) == 0 {
			results[i] = download.count()
			continue
		}
		d := newDownloader(download, received, large)
		started[i] = d
		for _, entry := range d.Entries {
			tasks = append(tasks, downloadTask{d, entry})
		}
	}
	if len(tasks) == 0 {
		return results, errs
	}
	failure := server.SFTP(ctx, func(ctx context.Context, client *sftp.Client) error {
		return forEach(ctx, tasks, func(task downloadTask) error { return task.downloader.run(client, task.entry) })
	})
	for i, d := range started {
		results[i], errs[i] = d.finish(failure)
	}
	return results, errs
}

type downloadTask struct {
	downloader *downloader
	entry      Entry
}

// A downloader has To open only from its first entry to its last, since there may be thousands of them.
type downloader struct {
	Download
	received *meter
	large    chan struct{} // bounds buffers in flight

	opening sync.Once
	openErr error
	root    *os.Root
	client  *sftp.Client
	realDir func() (string, error) // Dir, with no link in it

	mu           sync.Mutex
	entriesLeft  int
	unfinished   map[string]bool // temporary files
	failures     int
	firstFailure error
	result       DownloadResult
}

func newDownloader(download Download, received *meter, large chan struct{}) *downloader {
	d := &downloader{Download: download, received: received, large: large}
	d.entriesLeft = len(d.Entries)
	d.unfinished = map[string]bool{}
	for _, entry := range d.Entries {
		if entry.Mode.IsRegular() {
			d.received.total += entry.Size
		}
	}
	return d
}

func (d *downloader) open(client *sftp.Client) {
	d.client = client
	d.realDir = sync.OnceValues(func() (string, error) { return client.RealPath(d.Dir) })
	d.openErr = os.MkdirAll(d.To, 0o777)
	if d.openErr == nil {
		d.root, d.openErr = os.OpenRoot(d.To)
	}
}

// run returns only an error that ends all downloads.
func (d *downloader) run(client *sftp.Client, entry Entry) error {
	d.opening.Do(func() { d.open(client) })
	if d.openErr != nil {
		return nil
	}
	err := d.fetch(entry)
	if errors.Is(err, sftp.ErrSSHFxConnectionLost) {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if err != nil {
		d.noteFailure(fmt.Errorf("%s: %w", entry.Path, err))
	}
	d.entriesLeft--
	if d.entriesLeft == 0 {
		d.close()
	}
	return nil
}

// close also cleans up for workers that are still blocked on a dead link.
func (d *downloader) close() {
	for name := range d.unfinished {
		_ = d.root.Remove(name)
	}
	clear(d.unfinished)
	_ = d.root.Close()
}

// finish is told how the SFTP session has ended.
func (d *downloader) finish(sessionErr error) (DownloadResult, error) {
	d.opening.Do(func() { d.openErr = sessionErr })
	if d.openErr != nil {
		return DownloadResult{}, d.openErr
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.close()
	switch {
	case sessionErr != nil && (d.entriesLeft > 0 || d.failures > 0):
		return d.result, sessionErr
	case d.failures > 0:
		return d.result, fmt.Errorf("%d of %d files were not fetched, such as %w", d.failures, len(d.Entries), d.firstFailure)
	}
	return d.result, nil
}

func (d Download) count() (result DownloadResult) {
	for _, entry := range d.Entries {
		if !entry.Mode.IsRegular() {
			continue
		}
		if have, err := os.Lstat(filepath.Join(d.To, entry.Path)); err == nil && d.skips(entry, have) {
			result.Unchanged++
		} else {
			result.add(entry.Size)
		}
	}
	return result
}

func (r *DownloadResult) add(size int64) {
	r.Fetched++
	r.Bytes += size
}

func (d Download) skips(entry Entry, local fs.FileInfo) bool {
	return !d.Exact && d.Place == nil && entry.sameAs(local)
}

func (e Entry) sameAs(local fs.FileInfo) bool {
	return local.Size() == e.Size && local.ModTime().Equal(e.ModTime)
}

func (d *downloader) fetch(entry Entry) error {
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
	if entry.isLink() {
		var err error
		link, err = d.localTarget(entry)
		if err != nil {
			return err
		}
	}
	if link == "" && !entry.Mode.IsRegular() {
		d.note(func() { d.result.Skipped = append(d.result.Skipped, entry.Path) })
		return nil
	}
	if have, err := d.root.Lstat(name); err == nil && link == "" && d.skips(entry, have) {
		d.note(func() { d.result.Unchanged++ })
		d.received.add(entry.Size)
		return nil
	}
	return d.replace(entry, name, link)
}

// replace makes a file, or a link if that is not "", under a temporary name, and renames it.
func (d *downloader) replace(entry Entry, name, link string) error {
	draft := Draft{Entry: entry, Temporary: filepath.Join(filepath.Dir(name), ".fleet-"+rand.Text())}
	d.note(func() { d.unfinished[draft.Temporary] = true })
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
		d.note(func() { delete(d.unfinished, draft.Temporary) })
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
	}
	if err != nil {
		return "", err
	}
	defer closeSoon(source)
	file, err := d.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, entry.Mode.Perm()|0o600)
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	size, err := readWhole(io.MultiWriter(file, sum, d.received), source, entry.Size)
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
	d.note(func() { d.result.add(size) })
	return hex.EncodeToString(sum.Sum(nil)), d.root.Chtimes(name, entry.ModTime, entry.ModTime)
}

// readWhole copies all of source. A small file that still has the size with which it was listed takes one round trip, and not three.
func readWhole(to io.Writer, source *sftp.File, listedSize int64) (int64, error) {
	if listedSize > sftpPacket {
		return source.WriteTo(to)
	}
	hasGrown := make(chan bool, 1)
	go func() {
		_, err := source.ReadAt(make([]byte, 1), listedSize)
		hasGrown <- !errors.Is(err, io.EOF)
	}()
	content := make([]byte, max(listedSize, 0))
	_, err := source.ReadAt(content, 0)
	if <-hasGrown || err != nil {
		return source.WriteTo(to)
	}
	written, err := to.Write(content)
	return int64(written), err
}

// noteFailure keeps the first failure, but ErrUnreadable only while there is no other kind.
func (d *downloader) noteFailure(err error) {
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
