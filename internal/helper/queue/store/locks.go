//go:build linux

package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/fleet/fleet/internal/helper/claim"
	"github.com/fleet/fleet/internal/helper/flock"
)

// The spool's lock and the worker's are on folders of the spool itself, so a wiped /var/tmp does not undo them.
// NFS keeps a lock on a folder within this machine, which is the only one that uses the spool.
const (
	spoolLock  = recordsDir
	workerLock = queueDir
)

const (
	lockTimeout = 50 * time.Second
	// probeTimeout outlasts those who take a lock only to see whether it is free.
	probeTimeout = 500 * time.Millisecond
)

func lockPath(name string, mode flock.Mode, timeout time.Duration) (*os.File, error) {
	file, err := flock.Open(name, os.O_RDONLY, mode, timeout)
	if errors.Is(err, flock.ErrHeld) {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return file, err
}

// isLocked reports whether somebody has the exclusive lock.
func isLocked(name string) bool {
	file, err := lockPath(name, flock.Shared, 0)
	if err == nil {
		file.Close()
	}
	return errors.Is(err, flock.ErrHeld)
}

// Locked calls change under the spool's lock.
func (s *Spool) Locked(change func() error) error {
	old, err := lockPath(s.localPath(oldSpoolLock), flock.Exclusive, lockTimeout)
	switch {
	case err == nil:
		defer old.Close()
	case errors.Is(err, flock.ErrHeld):
		return err
	}
	lock, err := lockPath(s.path(spoolLock), flock.Exclusive, lockTimeout)
	if err != nil {
		return err
	}
	defer lock.Close()
	return change()
}

// HasWorker reports whether a worker is there. One that is has yet to decide, under the spool's lock, whether to end.
func (s *Spool) HasWorker() bool {
	return isLocked(s.path(workerLock)) || s.IsOld() && isLocked(s.localPath(oldWorkerLock))
}

// HasWork reports whether a worker would have anything to do.
func (s *Spool) HasWork() bool {
	runs, _ := s.Runs() // what cannot be read is no work
	return len(runs) > 0 || s.HasQueued() || s.IsCleanupDue() || s.hasWorkWithPeers()
}

// ErrHasWorker says that the spool has its worker.
var ErrHasWorker = errors.New("the spool has a worker")

// LockWorker makes the caller the spool's one worker, until it closes the file.
func (s *Spool) LockWorker() (*os.File, error) {
	lock, err := lockPath(s.path(workerLock), flock.Exclusive, probeTimeout)
	if errors.Is(err, flock.ErrHeld) {
		return nil, ErrHasWorker
	}
	return lock, err
}

// localPath returns a path in the spool's folder on local disk. What lies there may vanish at any time.
func (s *Spool) localPath(names ...string) string {
	return filepath.Join(s.Dirs.Shared, "spools", s.ID, filepath.Join(names...))
}

const wakePipe = "wake"

// makeLocalDir makes the spool's folder on local disk, or makes it again.
func (s *Spool) makeLocalDir() error {
	if !exists(s.localPath(wakePipe)) {
		if err := claim.MakeSharedDirs(s.Dirs, filepath.Dir(s.localPath())); err != nil {
			return err
		}
		if err := os.Mkdir(s.localPath(), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	// Any login can write to the folder above.
	info, err := os.Lstat(s.localPath())
	if err != nil {
		return err
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || !info.IsDir() || int(stat.Uid) != os.Geteuid() {
		return fmt.Errorf("%s is not a folder of this login's", s.localPath())
	}
	for _, name := range []string{oldSpoolLock, oldWorkerLock} {
		if err := os.MkdirAll(s.localPath(name), 0o700); err != nil {
			return err
		}
	}
	if err := syscall.Mkfifo(s.localPath(wakePipe), 0o600); err != nil && !errors.Is(err, fs.ErrExist) {
		return &fs.PathError{Op: "mkfifo", Path: s.localPath(wakePipe), Err: err}
	}
	return nil
}

func isCurrent(file *os.File) bool { return file != nil && flock.IsAt(file, file.Name()) }

// A ClientLock tells clean that a client may deliver tasks at any time. The zero value holds nothing yet.
type ClientLock struct{ file *os.File }

// Renew takes the lock unless it is held, as at first and after a wiped /var/tmp.
func (l *ClientLock) Renew(s *Spool) error {
	if isCurrent(l.file) {
		return nil
	}
	l.Release()
	if err := s.makeLocalDir(); err != nil {
		return err
	}
	file, err := lockPath(s.localPath(), flock.Shared, lockTimeout)
	if errors.Is(err, flock.ErrHeld) {
		return fmt.Errorf("%s is being cleaned", s.Dir)
	}
	l.file = file
	return err
}

// Release gives the lock up.
func (l *ClientLock) Release() {
	if l.file != nil {
		l.file.Close()
		l.file = nil
	}
}

// HasClient reports whether somebody has a ClientLock.
func (s *Spool) HasClient() bool {
	file, err := lockPath(s.localPath(), flock.Exclusive, 0)
	if err == nil {
		file.Close()
	}
	return errors.Is(err, flock.ErrHeld)
}
