//go:build linux

package terminal

import (
	"fmt"
	"net"
	"os"
	"path"

	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/sameuser"
)

// A listener is the socket of one job's terminal.
type listener struct {
	socket *net.UnixListener
	path   string
}

// withAddress calls use with a short name for the job's socket, since the kernel takes none above 107 bytes.
func withAddress(dirs hostdir.Dirs, id string, use func(*net.UnixAddr) error) error {
	folder, err := os.Open(dirs.Terminals())
	if err != nil {
		return err
	}
	defer folder.Close()
	return use(&net.UnixAddr{Net: "unix", Name: fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), id)})
}

func listen(dirs hostdir.Dirs, id string) (*listener, error) {
	if err := os.MkdirAll(dirs.Terminals(), 0o700); err != nil {
		return nil, err
	}
	l := &listener{path: path.Join(dirs.Terminals(), id)}
	os.Remove(l.path)
	err := withAddress(dirs, id, func(address *net.UnixAddr) (err error) {
		l.socket, err = net.ListenUnix("unix", address)
		return err
	})
	if err != nil {
		return nil, err
	}
	l.socket.SetUnlinkOnClose(false) // its short name is gone by then
	return l, nil
}

// clients yields the connections of this login, until the listener is closed.
func (l *listener) clients(yield func(net.Conn) bool) {
	for {
		conn, err := l.socket.AcceptUnix()
		if err != nil {
			return
		}
		if sameuser.Check(conn) != nil {
			conn.Close()
		} else if !yield(conn) {
			return
		}
	}
}

func (l *listener) close() {
	os.Remove(l.path)
	l.socket.Close()
}

func dial(dirs hostdir.Dirs, id string) (conn *net.UnixConn, err error) {
	err = withAddress(dirs, id, func(address *net.UnixAddr) error {
		conn, err = net.DialUnix("unix", nil, address)
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := sameuser.Check(conn); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}
