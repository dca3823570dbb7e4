// Package sameuser checks who is at the other end of a Unix socket.
package sameuser

import (
	"errors"
	"net"
	"os"
)

// ErrOther says that the socket leads to a process of another login.
var ErrOther = errors.New("another login is at the other end of the socket")

// Check returns nil if the kernel says that the peer runs as this process's user.
func Check(conn *net.UnixConn) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var uid int
	var unknown error
	if err := raw.Control(func(fd uintptr) { uid, unknown = peerOf(int(fd)) }); err != nil {
		return err
	}
	if unknown == nil && uid != os.Getuid() {
		return ErrOther
	}
	return unknown
}
