//go:build linux

package proc

import (
	"errors"
	"syscall"
)

// OnHangUp calls gone once the other end of this process's stdin or stdout has closed. A read would tell that only after
// all input before it, which a program may never take. If neither is a pipe or a socket, nothing is called.
func OnHangUp(gone func()) {
	watcher, err := syscall.EpollCreate1(syscall.EPOLL_CLOEXEC)
	if err != nil {
		return
	}
	for _, fd := range []int{syscall.Stdin, syscall.Stdout} {
		_ = syscall.EpollCtl(watcher, syscall.EPOLL_CTL_ADD, fd, &syscall.EpollEvent{Events: syscall.EPOLLHUP}) // the other may do
	}
	go func() {
		defer syscall.Close(watcher)
		var err error = syscall.EINTR
		for errors.Is(err, syscall.EINTR) {
			_, err = syscall.EpollWait(watcher, make([]syscall.EpollEvent, 1), -1)
		}
		if err == nil {
			gone()
		}
	}()
}
