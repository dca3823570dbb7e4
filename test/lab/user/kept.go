//go:build linux

package user

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"syscall"
)

// KeptLogins returns the sockets of the user's kept connections.
func (u *User) KeptLogins() (sockets []string) {
	links, _ := filepath.Glob(u.runtimeDir + "/fleet/*-*")
	for _, link := range links {
		if socket, err := os.Readlink(link); err == nil {
			sockets = append(sockets, socket)
		}
	}
	return sockets
}

// Keepers returns the process of each kept connection that is there.
func (u *User) Keepers() (pids []int) {
	for _, socket := range u.KeptLogins() {
		conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Net: "unix", Name: socket})
		if err != nil {
			continue
		}
		file, err := conn.File()
		u.must(err)
		peer, err := syscall.GetsockoptUcred(int(file.Fd()), syscall.SOL_SOCKET, syscall.SO_PEERCRED)
		u.must(errors.Join(err, file.Close(), conn.Close()))
		pids = append(pids, int(peer.Pid))
	}
	return pids
}
