//go:build unix

package master

import (
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// sendFile hands a descriptor to the process at the other end of a socket.
func sendFile(socket *net.UnixConn, file *os.File) error {
	_, _, err := socket.WriteMsgUnix([]byte{0}, unix.UnixRights(int(file.Fd())), nil)
	return err
}
