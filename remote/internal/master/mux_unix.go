//go:build unix

package master

import (
	"errors"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// sendFile hands a descriptor to the process at the other end of a socket.
func sendFile(socket *net.UnixConn, file *os.File) error {
	_, _, err := socket.WriteMsgUnix([]byte{0}, unix.UnixRights(int(file.Fd())), nil)
	return err
}

// receiveFiles takes what sendFile has sent. It returns also those that came before an error.
func receiveFiles(socket *net.UnixConn, count int) (files []*os.File, err error) {
	for range count {
		space := make([]byte, unix.CmsgSpace(4))
		_, size, _, _, err := socket.ReadMsgUnix(make([]byte, 1), space)
		if err != nil {
			return files, err
		}
		messages, err := unix.ParseSocketControlMessage(space[:size])
		if err != nil || len(messages) != 1 {
			return files, errNoFile
		}
		descriptors, err := unix.ParseUnixRights(&messages[0])
		if err != nil || len(descriptors) != 1 {
			return files, errNoFile
		}
		_ = unix.SetNonblock(descriptors[0], true) // so that closing it ends a read
		files = append(files, os.NewFile(uintptr(descriptors[0]), "a client's pipe"))
	}
	return files, nil
}

var errNoFile = errors.New("a descriptor is missing")
