package remote

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/sync/errgroup"

	"github.com/fleet/fleet/internal/hint"
)

const (
	// fileWorkers hides the round trips of small files.
	fileWorkers = 64
	// stallLimit ends a transfer on which the host says nothing, as on a hung NFS mount.
	stallLimit = 2 * time.Minute
)

//go:embed sftp_server.sh
var sftpServerScript string

// withSFTP runs work on an SFTP session of its own, which is closed when ctx
// ends because SFTP calls take no context.
func (c *Conn) withSFTP(ctx context.Context, work func(context.Context, *sftp.Client) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := time.AfterFunc(stallLimit, func() { cancel(&TimeoutError{Script: "SFTP", After: stallLimit}) })
	defer stalled.Stop()

	done := make(chan error, 1)
	go func() {
		client, err := c.openSFTP(ctx, func(server io.Reader) io.Reader {
			return guardListings(notifyingReader{server, func(int) { stalled.Reset(stallLimit) }}, cancel)
		})
		if err == nil {
			go c.watchHome(ctx, client, cancel)
			err = work(ctx, client)
		}
		done <- err
	}()
	select {
	case err := <-done:
		if err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		} else if errors.Is(err, sftp.ErrSSHFxConnectionLost) {
			return lost(err)
		}
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// watchHome gives the host up if its SFTP server starts, and then hangs on the home folder.
// It runs beside the work, and so costs no round trip.
func (c *Conn) watchHome(ctx context.Context, client *sftp.Client, giveUp context.CancelCauseFunc) {
	touch := func(ctx context.Context) error {
		return untilDone(ctx, func() { _, _ = client.Stat(strings.TrimPrefix(defaultFolder, "~/")) }) // any answer will do
	}
	if err := c.watchdog.watch(ctx, touch, func() string { return "the home folder" }); err != nil {
		giveUp(err)
		return
	}
	c.watchdog.noteAnswer()
}

// untilDone returns when do has, or with an error when ctx has ended.
func untilDone(ctx context.Context, do func()) error {
	done := make(chan struct{})
	go func() {
		defer close(done)
		do()
	}()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (c *Conn) openSFTP(ctx context.Context, watch func(io.Reader) io.Reader) (*sftp.Client, error) {
	greet := func(r io.Reader, w io.WriteCloser) (*sftp.Client, error) {
		context.AfterFunc(ctx, func() { _ = w.Close() })
		return sftp.NewClientPipe(watch(r), w)
	}
	c = c.forFiles()
	if c.elevation == nil && !c.noisyLogin.Load() {
		var client *sftp.Client // stays nil if the host's own service fails
		start := func(starting context.Context) error {
			stream, err := c.transport.sftp(starting)
			if err != nil {
				return context.Cause(starting)
			}
			return untilDone(starting, func() { client, _ = greet(stream, stream) })
		}
		if err := c.watchdog.watch(ctx, start, func() string { return "the login shell or SFTP" }); err != nil {
			return nil, err
		}
		if client != nil {
			return client, nil
		}
		c.noisyLogin.Store(true)
	}
	p, err := c.start(ctx, Script{Name: "sftp-server", Text: sftpServerScript}, io.Discard)
	if err != nil {
		return nil, err
	}
	if p.stdout.skip() != nil {
		return nil, p.wait()
	}
	client, err := greet(p.stdout, p.channel)
	if err != nil {
		return nil, hint.With(errors.New("SFTP does not start"),
			"install the host's sftp-server, and check that 'sftp %s' works", c.target.Name)
	}
	return client, nil
}

// forFiles drops the right to Docker, which files do not need.
func (c *Conn) forFiles() *Conn {
	if c.elevation != nil && !c.elevation.toRoot {
		return c.elevation.login
	}
	return c
}

type notifyingReader struct {
	io.Reader
	notify func(n int)
}

func (r notifyingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.notify(n)
	return n, err
}

// An Entry is a file, folder or link on a host.
type Entry struct {
	Path    string // with slashes, below the folder that was listed
	Mode    fs.FileMode
	Size    int64
	ModTime time.Time // in whole seconds
}

// List returns everything below dir, sorted by path, without following links.
// A folder that does not exist is empty. With fs.ErrPermission comes all that could be read.
func (c *Conn) List(ctx context.Context, dir string) ([]Entry, error) {
	found := make(chan []Entry, 1)
	err := c.withSFTP(ctx, func(ctx context.Context, client *sftp.Client) error {
		entries, err := listTree(ctx, client, dir)
		found <- entries
		return err
	})
	select {
	case entries := <-found:
		return entries, err
	default:
		return nil, err
	}
}

func listTree(ctx context.Context, client *sftp.Client, dir string) ([]Entry, error) {
	var (
		mu      sync.Mutex
		entries []Entry
		paths   pathBudget
		closed  error // of the first folder that may not be read
	)
	for level := []string{"."}; len(level) > 0; {
		var below []string
		err := forEach(ctx, level, func(folder string) error {
			infos, err := client.ReadDirContext(ctx, path.Join(dir, folder))
			mu.Lock()
			defer mu.Unlock()
			failure := &fs.PathError{Op: "list", Path: path.Join(dir, folder), Err: err}
			switch {
			case errors.Is(err, fs.ErrNotExist):
			case errors.Is(err, fs.ErrPermission):
				closed = cmp.Or(closed, error(failure))
			case err != nil:
				return failure
			}
			for _, info := range infos {
				entry := Entry{path.Join(folder, info.Name()), info.Mode(), info.Size(), info.ModTime()}
				if err := paths.add(entry.Path); err != nil {
					return err
				}
				entries = append(entries, entry)
				if info.IsDir() {
					below = append(below, entry.Path)
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		level = below
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Path, b.Path) })
	return entries, closed
}

// forEach works on fileWorkers items at a time, and stops at the first error.
func forEach[T any](ctx context.Context, items []T, work func(T) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(fileWorkers)
	for _, item := range items {
		if running.Err() != nil {
			break
		}
		group.Go(func() error { return work(item) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return context.Cause(ctx)
}

// SFTP runs work with an SFTP client, which work must not close or keep.
func (c *Conn) SFTP(ctx context.Context, work func(context.Context, *sftp.Client) error) error {
	return c.withSFTP(ctx, work)
}
