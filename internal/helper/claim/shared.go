//go:build linux

package claim

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/fleet/fleet/internal/helper/flock"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostdir"
)

// settleTime is how long the claims of running jobs get to come back after the shared folder was wiped.
const settleTime = 5 * checkInterval

// MakeSharedDirs makes the folders that all logins use, if they are missing. more are further ones inside dirs.Shared.
func MakeSharedDirs(dirs hostdir.Dirs, more ...string) error {
	for _, dir := range append([]string{dirs.Shared, dirs.LaunchLock(), dirs.Claims(), dirs.NetworksLock(), dirs.StopMarks()}, more...) {
		err := makeOpenDir(dir)
		if errors.Is(err, syscall.ENOSPC) {
			return hint.With(err, "make room in /var/tmp there: claims on cards are written to it")
		}
		if err != nil {
			return hint.With(err, "/var/tmp/fleet and its folders must have mode 0777")
		}
	}
	return nil
}

func makeOpenDir(dir string) error {
	info, err := os.Lstat(dir)
	if errors.Is(err, fs.ErrNotExist) {
		// In one step, or another login could find it closed. The umask is the whole process's, so sh does it.
		output, _ := exec.Command("sh", "-c", `umask 0 && LC_ALL=C mkdir -p -- "$0"`, dir).CombinedOutput()
		if bytes.Contains(output, []byte("No space left")) {
			return fmt.Errorf("cannot make %s: %w", dir, syscall.ENOSPC)
		}
		info, err = os.Lstat(dir)
	}
	if err != nil {
		return fmt.Errorf("cannot make %s", dir)
	}
	const readAndSearch = 5
	if !info.IsDir() || syscall.Access(dir, readAndSearch) != nil {
		return fmt.Errorf("%s is a link, a file or closed to this login", dir)
	}
	return nil
}

// A LaunchLock is held while cards are chosen and claimed.
type LaunchLock struct {
	folder *os.File
}

// Lock takes the host's launch lock. It fails with flock.ErrHeld after timeout.
func Lock(dirs hostdir.Dirs, timeout time.Duration) (*LaunchLock, error) {
	if err := MakeSharedDirs(dirs); err != nil {
		return nil, err
	}
	folder, err := flock.Open(dirs.LaunchLock(), os.O_RDONLY, flock.Exclusive, timeout)
	if err != nil {
		return nil, err
	}
	// The folder stays empty, so its time is that of its making.
	if info, err := folder.Stat(); err == nil {
		time.Sleep(min(settleTime-time.Since(info.ModTime()), settleTime))
	}
	return &LaunchLock{folder}, nil
}

// IsIntact reports whether the lock still keeps others out, which it does not once its folder was wiped.
func (l *LaunchLock) IsIntact() bool { return flock.IsAt(l.folder, l.folder.Name()) }

// Unlock lets the next launch in.
func (l *LaunchLock) Unlock() { l.folder.Close() }
