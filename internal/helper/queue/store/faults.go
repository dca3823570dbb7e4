//go:build linux

package store

import (
	"os"
	"syscall"
	"time"

	"github.com/fleet/fleet/internal/hostdir"
)

// The marks of faults lie on local disk, whose clock is the host's own.
const (
	sharedFullMark = "shared-full"
	spoolFullMark  = "spool-full"
	noRoomMark     = "no-room"
	faultFile      = "fault"

	testFile = "room"
)

const (
	// noRoomTime is how long a disk counts as full after a write has failed that is larger than the test's.
	noRoomTime = 15 * time.Second
	// faultTime is how long no task starts after one could not for the host's fault.
	faultTime = 5 * time.Second
	testSize  = 16 << 10
	// leastRoom ends a full disk. The few blocks that tasks give back as they leave do not.
	leastRoom = 4_000_000
)

// FullDisk returns a folder that tasks need and that has no room, or "".
func (s *Spool) FullDisk() string {
	err := s.makeLocalDir()
	if hostdir.IsDiskFull(err) {
		return s.Dirs.Shared
	}
	if err != nil {
		return "" // nothing may be written there, which is another fault
	}
	switch {
	case isFull(s.localPath(), s.localPath(sharedFullMark)):
		return s.Dirs.Shared
	case isFull(s.Dir, s.localPath(spoolFullMark)), isRecent(s.localPath(noRoomMark), noRoomTime):
		return s.Dirs.Remote
	}
	return ""
}

// isFull tries a small write in dir. mark remembers that one has failed.
func isFull(dir, mark string) bool {
	test := dir + "/" + testFile
	err := os.WriteFile(test, make([]byte, testSize), 0o600)
	_ = os.Truncate(test, 0) // the file stays, since making it again may take a block
	if hostdir.IsDiskFull(err) {
		_ = os.WriteFile(mark, nil, 0o600) // without it, the disk is only tried again sooner
		return true
	}
	if !exists(mark) {
		return false
	}
	var disk syscall.Statfs_t
	if syscall.Statfs(dir, &disk) == nil && disk.Bavail*uint64(disk.Bsize) < leastRoom { //nolint:gosec // a size is positive
		return true
	}
	_ = os.Remove(mark) // another process may have been first
	return false
}

// NoteFault keeps tasks from starting for a while, after the host has failed to do something for one.
// reason is why they wait then, unless err tells of a full disk.
func (s *Spool) NoteFault(err error, reason string) {
	if s.makeLocalDir() != nil {
		return // that keeps them from starting too
	}
	name, text := faultFile, reason+"\n"
	if hostdir.IsDiskFull(err) {
		name, text = noRoomMark, ""
	}
	_ = os.WriteFile(s.localPath(name), []byte(text), 0o600) // so does a full disk
	now := time.Now()
	_ = os.Chtimes(s.localPath(name), now, now)
}

// Fault returns the reason of the last NoteFault, or "" if that is a while ago.
func (s *Spool) Fault() string {
	if !isRecent(s.localPath(faultFile), faultTime) {
		return ""
	}
	return firstLine(s.localPath(faultFile))
}

func isRecent(name string, limit time.Duration) bool {
	info, err := os.Stat(name)
	return err == nil && time.Since(info.ModTime()).Abs() < limit
}
