//go:build linux

// Package flock takes the kernel's locks on files and folders, as the flock command does.
package flock

import (
	"context"
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/fleet/fleet/internal/clock"
)

// A Mode is a kind of lock.
type Mode int

// The kinds of lock.
const (
	Shared    Mode = syscall.LOCK_SH
	Exclusive Mode = syscall.LOCK_EX
)

// ErrHeld says that another process has the lock.
var ErrHeld = errors.New("another process holds the lock")

// The pause between two tries doubles from the first to the longest. Most locks are held for less than a millisecond.
const firstPause, longestPause = 100 * time.Microsecond, 5 * time.Millisecond

// Lock locks file until it is closed, and waits for that at most timeout.
func Lock(file *os.File, mode Mode, timeout time.Duration) error {
	deadline := time.Now().Add(timeout)
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		err := syscall.Flock(int(file.Fd()), int(mode)|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return err
		}
		if !time.Now().Before(deadline) {
			return ErrHeld
		}
		time.Sleep(pause)
	}
}

// OpenUnlocked opens path as os.OpenFile does. It follows no link, and never waits on a named pipe.
func OpenUnlocked(path string, flag int) (*os.File, error) {
	return os.OpenFile(path, flag|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0o644)
}

// Open is OpenUnlocked and Lock.
func Open(path string, flag int, mode Mode, timeout time.Duration) (*os.File, error) {
	file, err := OpenUnlocked(path, flag)
	if err != nil {
		return nil, err
	}
	if err := Lock(file, mode, timeout); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// Await makes the file if need be, and waits for its exclusive lock until ctx ends. It calls onWait once if the lock is held.
func Await(ctx context.Context, path string, onWait func()) (*os.File, error) {
	const pause = 200 * time.Millisecond
	for tries := 0; ; tries++ {
		file, err := Open(path, os.O_RDWR|os.O_CREATE, Exclusive, 0)
		if !errors.Is(err, ErrHeld) {
			return file, err
		}
		if tries == 0 {
			onWait()
		}
		if err := clock.Sleep(ctx, pause); err != nil {
			return nil, err
		}
	}
}

// IsAt reports whether path still leads to file. A lock on a file that was removed keeps nobody out.
func IsAt(file *os.File, path string) bool {
	opened, err := file.Stat()
	if err != nil {
		return false
	}
	named, err := os.Lstat(path)
	return err == nil && os.SameFile(opened, named)
}
