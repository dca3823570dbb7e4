//go:build linux

package claim

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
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
	always := slices.Concat(dirs.SharedDirs(), dirs.LaunchLocks(), dirs.ClaimDirs(), []string{dirs.NetworksLock(), dirs.StopMarks()})
	for _, dir := range append(always, more...) {
		err := makeOpenDir(dir)
		if errors.Is(err, syscall.ENOSPC) {
			return hint.With(err, "make room in /var/tmp there: claims on cards are written to it")
		}
		if err != nil {
			return hint.With(err, "%s and its folders must have mode 0777", cmp.Or(dirs.Admin, hostdir.SharedDir))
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
	folders []*os.File
}

// Lock takes the host's launch lock. It fails with flock.ErrHeld after timeout.
func Lock(dirs hostdir.Dirs, timeout time.Duration) (*LaunchLock, error) {
	if err := MakeSharedDirs(dirs); err != nil {
		return nil, err
	}
	lock := new(LaunchLock)
	for _, name := range dirs.LaunchLocks() {
		folder, err := flock.Open(name, os.O_RDONLY, flock.Exclusive, timeout)
		if err != nil {
			lock.Unlock()
			return nil, err
		}
		lock.folders = append(lock.folders, folder)
		// The folder stays empty, so its time is that of its making.
		if info, err := folder.Stat(); err == nil {
			time.Sleep(min(settleTime-time.Since(info.ModTime()), settleTime))
		}
	}
	return lock, nil
}

// IsIntact reports whether the lock still keeps others out, which it does not once its folder was wiped.
func (l *LaunchLock) IsIntact() bool {
	return !slices.ContainsFunc(l.folders, func(folder *os.File) bool { return !flock.IsAt(folder, folder.Name()) })
}

// Unlock lets the next launch in.
func (l *LaunchLock) Unlock() { closeAll(l.folders) }
