//go:build unix

package login

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

func dialAgent(ctx context.Context, socket string) (io.ReadWriteCloser, error) {
	return new(net.Dialer).DialContext(ctx, "unix", socket)
}

// proxyCommand keeps the terminal, since the proxy may prompt. It must outlive
// Ctrl-C there, or nothing could be cleaned up on the host.
func proxyCommand(line string) *exec.Cmd {
	shell := cmp.Or(os.Getenv("SHELL"), "/bin/sh")
	return exec.Command("/bin/sh", "-c", `trap '' INT; exec "$0" -c "exec $1"`, shell, line)
}

// detachFromTerminal also makes cancelling reach the command's children.
func detachFromTerminal(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
}

// openNewFIFO opens both ends, so that it neither blocks nor sees an end of file.
func openNewFIFO(path string) (*os.File, error) {
	if err := unix.Mkfifo(path, 0o600); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return os.OpenFile(path, os.O_RDWR, 0)
}
