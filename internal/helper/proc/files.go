//go:build linux

package proc

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"unsafe"
)

// memfdCreate has the number of that system call, which package syscall lacks.
var memfdCreate = map[string]uintptr{"amd64": 319, "arm64": 279}

// FileInMemory returns a file with that content, which has no name and is on no disk.
func FileInMemory(content []byte) (*os.File, error) {
	const closeOnExec = 1
	call, isKnown := memfdCreate[runtime.GOARCH]
	if !isKnown {
		return nil, errors.ErrUnsupported
	}
	name := []byte("fleet\x00")
	fd, _, failure := syscall.Syscall(call, uintptr(unsafe.Pointer(&name[0])), closeOnExec, 0)
	if failure != 0 {
		return nil, os.NewSyscallError("memfd_create", failure)
	}
	file := os.NewFile(fd, "a file in memory")
	if _, err := file.WriteAt(content, 0); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// ReadLeadersFile reads a file that the session's first process has open. The kernel allows that only to the same login.
func (s Session) ReadLeadersFile(descriptor int) ([]byte, error) {
	return os.ReadFile(fmt.Sprintf("/proc/%d/fd/%d", s.leader, descriptor))
}
