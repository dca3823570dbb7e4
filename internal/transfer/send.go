package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/sync/errgroup"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/remote"
)

const (
	// scriptTimeout ends a survey or an unpacking that hangs, as on a lost NFS server.
	scriptTimeout = 10 * time.Minute
	// largeFilesAtOnce bounds the requests in flight.
	largeFilesAtOnce = 4
	sftpPacket       = 32 << 10
)

var (
	// ErrDiskFull is wrapped by the error of an upload for which the host has no room.
	ErrDiskFull = errors.New("is full")

	errOverQuota = fmt.Errorf("%w for this login", ErrDiskFull)
)

// A retryError is a failure that a second try may not meet, if that uses no archive and no store.
type retryError struct{ error }

func (e retryError) Unwrap() error { return e.error }

// A destination is the scripts of one kind of upload.
type destination interface {
	// begin starts the survey of the host, and returns as soon as it is known where the files go.
	begin(ctx context.Context) (location, error)
	// inventory waits for the rest of the survey.
	inventory(ctx context.Context) (inventory, error)
	// unpack follows each archive. The last call comes also if there is none.
	unpack(ctx context.Context, p plan, last bool) error
}

// A location is where files go on a host.
type location struct {
	dir     string
	files   []File // with their paths below dir
	store   string
	archive string // the path to write archives to, or "" to use none
}

// send takes files to a destination. The SFTP session and the first archive are
// opened while the host is surveyed, so that they cost no round trips of their own.
func send(ctx context.Context, conn *remote.Conn, to destination, now time.Time, progress func(done, total int64)) (UploadResult, error) {
	conn.StartSFTP()
	where, err := to.begin(ctx)
	if err != nil {
		return UploadResult{}, err
	}
	s := &sender{location: where, conn: conn, sent: newMeter(progress), large: make(chan struct{}, largeFilesAtOnce)}
	for _, f := range where.files {
		s.sent.total += f.Size
	}
	defer s.sent.stop()

	var p plan
	err = s.withSFTP(ctx, func(ctx context.Context, client *sftp.Client) error {
		archive := s.startArchive(client)
		host, err := to.inventory(ctx)
		if err != nil {
			return err
		}
		host.canUnpack = where.archive != ""
		p = makePlan(where.files, host, now)
		return s.writeFirst(ctx, client, p, archive)
	})
	if err != nil {
		return UploadResult{}, err
	}
	if err := s.finish(ctx, to, p); err != nil {
		return UploadResult{}, err
	}
	s.sent.add(s.sent.total - p.result.Bytes)
	conn.Logf("sent %d files (%d bytes), %d unchanged", p.result.Sent, p.result.Bytes, p.result.Unchanged)
	return p.result, nil
}

type sender struct {
	location
	conn  *remote.Conn
	sent  *meter
	large chan struct{}
}

// withSFTP looks behind SFTP's bare "Failure" for a full disk.
func (s *sender) withSFTP(ctx context.Context, work func(context.Context, *sftp.Client) error) error {
	return s.conn.SFTP(ctx, func(ctx context.Context, client *sftp.Client) error {
		err := work(ctx, client)
		_, failed := errors.AsType[*sftp.StatusError](err)
		_, local := errors.AsType[*sourceError](err)
		// A folder that could not be made shows as one that does not exist.
		if local || !failed && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		disk, statErr := client.StatVFS(s.dir)
		if statErr == nil && (disk.Bavail*disk.Frsize < 1<<20 || disk.Files > 0 && disk.Favail == 0) {
			return fmt.Errorf("the disk that holds %s %w", s.dir, ErrDiskFull)
		}
		return hint.With(err, "check the login's quota on the disk that holds %s", s.dir)
	})
}

// writeFirst takes the plan's rounds, and writes its first archive beside them.
func (s *sender) writeFirst(ctx context.Context, client *sftp.Client, p plan, archive openingFile) error {
	// A failure returns at once: the end of the session then stops the other half.
	results := make(chan error, 2)
	go func() { results <- s.takeRounds(ctx, client, p.rounds) }()
	go func() {
		if len(p.archives) > 0 {
			results <- s.fillArchive(archive, p.archives[0])
			return
		}
		if unused, err := archive(); err == nil {
			closeSoon(unused)
		}
		results <- nil
	}()
	if err := <-results; err != nil {
		return err
	}
	return <-results
}

func (s *sender) takeRounds(ctx context.Context, client *sftp.Client, rounds [][]step) error {
	for _, round := range rounds {
		if err := forEach(ctx, round, func(next step) error { return s.take(client, next) }); err != nil {
			return err
		}
	}
	return nil
}

func (s *sender) finish(ctx context.Context, to destination, p plan) error {
	for i := 1; i < len(p.archives); i++ {
		if err := to.unpack(ctx, p, false); err != nil {
			return s.explainUnpack(err)
		}
		p.outdated = nil
		err := s.withSFTP(ctx, func(_ context.Context, client *sftp.Client) error {
			return s.fillArchive(s.startArchive(client), p.archives[i])
		})
		if err != nil {
			return err
		}
	}
	if err := to.unpack(ctx, p, true); err != nil {
		return s.explainUnpack(err)
	}
	if len(p.readOnly) == 0 {
		return nil
	}
	return s.withSFTP(ctx, func(_ context.Context, client *sftp.Client) error {
		for _, next := range p.readOnly {
			if err := s.take(client, next); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *sender) explainUnpack(err error) error {
	exit, ok := errors.AsType[*remote.ExitError](err)
	switch {
	case !ok:
		return err
	case strings.Contains(exit.Stderr, "quota exceeded"):
		return fmt.Errorf("the disk that holds %s %w", s.dir, errOverQuota)
	case strings.Contains(exit.Stderr, "No space left"), strings.Contains(exit.Stderr, "Wrote only"):
		return fmt.Errorf("the disk that holds %s %w", s.dir, ErrDiskFull)
	}
	return retryError{err}
}

// An openingFile waits until a file is open.
type openingFile func() (*sftp.File, error)

func (s *sender) startArchive(client *sftp.Client) openingFile {
	archive := sync.OnceValues(func() (*sftp.File, error) {
		if s.archive == "" {
			return nil, errors.ErrUnsupported
		}
		return client.OpenFile(s.archive, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	})
	go func() { _, _ = archive() }()
	return archive
}

func (s *sender) fillArchive(archive openingFile, steps []step) error {
	file, err := archive()
	if err != nil {
		return &fs.PathError{Op: "write to", Path: s.dir, Err: err}
	}
	defer closeSoon(file)
	content, writer := io.Pipe()
	defer content.Close()
	go func() { writer.CloseWithError(writeArchive(writer, steps, s.sent)) }()
	_, err = file.ReadFromWithConcurrency(content, 0)
	if _, local := errors.AsType[*sourceError](err); err == nil || local {
		return err
	}
	return &fs.PathError{Op: "write to", Path: s.dir, Err: err}
}

// closeSoon saves a round trip, for a file that was only read or is an archive.
// If closing an archive loses data, as it can on NFS, its checksum fails.
func closeSoon(file *sftp.File) {
	go func() { _ = file.Close() }()
}

// take does one step by SFTP requests.
func (s *sender) take(client *sftp.Client, next step) error {
	name := path.Join(s.dir, next.path)
	switch next.action {
	case makeStaging:
		return pathError("write to", path.Dir(name), client.Mkdir(name))
	case makeFolder:
		// It may be there already, which gives only a bare "Failure". Setting its mode tells.
		if err := client.Mkdir(name); errors.Is(err, fs.ErrPermission) {
			return pathError("make", name, err)
		}
		return nil
	case setMode:
		return pathError("set the mode of", name, client.Chmod(name, next.mode))
	case makeSymlink:
		return pathError("make", name, replacing(client, name, func() error { return client.Symlink(next.file.link, name) }))
	case linkFromStore:
		if err := client.Link(path.Join(s.store, next.file.storeName()), name); err != nil {
			return retryError{pathError("link", name, err)}
		}
		return nil
	case linkToStore:
		_ = client.Link(name, path.Join(s.store, next.file.storeName())) // the store only saves time
		return nil
	}
	err := s.writeFile(client, name, next)
	if _, local := errors.AsType[*sourceError](err); err == nil || local {
		return err
	}
	return fmt.Errorf("upload of %s: %w", next.file.Path, err)
}

func (s *sender) writeFile(client *sftp.Client, name string, next step) error {
	if next.file.Size > 8*sftpPacket {
		s.large <- struct{}{}
		defer func() { <-s.large }()
	}
	source, err := next.file.open()
	if err != nil {
		return err
	}
	defer source.Close()
	var file *sftp.File
	err = replacing(client, name, func() (err error) {
		file, err = client.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
		return err
	})
	if err != nil {
		return err
	}
	if _, err := file.ReadFromWithConcurrency(io.TeeReader(source, s.sent), int(next.file.Size/sftpPacket+1)); err != nil {
		_ = file.Close()
		return err
	}
	// All three share a round trip. Until then the folder is what keeps the file private.
	var group errgroup.Group
	group.Go(file.Close)
	group.Go(func() error { return client.Chmod(name, next.file.Mode) })
	group.Go(func() error { return client.Chtimes(name, next.modTime, next.modTime) })
	return group.Wait()
}

// replacing calls create, and again if it can remove what a first try of the upload has left.
// That must not be written over, since it may be a hard link into the store.
func replacing(client *sftp.Client, name string, create func() error) error {
	err := create()
	if err != nil && client.Remove(name) == nil {
		return create()
	}
	return err
}

func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}
