package remote

import (
	"context"
	"errors"
	"io"
	"net"
	"os/exec"
	"sync"
	"syscall"

	"github.com/pkg/sftp"
)

// localTransport is this machine.
type localTransport struct {
	life context.Context
	end  context.CancelFunc
}

func newLocalConn(t Target, logf func(string, ...any)) *Conn {
	life, end := context.WithCancel(context.Background())
	return &Conn{target: t, logf: logf, transport: &localTransport{life, end}}
}

func (t *localTransport) close() error {
	t.end()
	return nil
}

func (t *localTransport) dial(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

func (t *localTransport) sftp(context.Context) (io.ReadWriteCloser, error) {
	near, far := net.Pipe()
	server, err := sftp.NewServer(far)
	if err != nil {
		return nil, err
	}
	go func() {
		_ = server.Serve() // the client sees any failure as a closed stream
		_ = far.Close()
	}()
	return near, nil
}

func (t *localTransport) start(_ context.Context, line string, _ bool) (channel, error) {
	cmd := exec.Command("/bin/sh", "-c", line)
	if err := startOwnSession(cmd); err != nil {
		return nil, err
	}
	stdin, errIn := cmd.StdinPipe()
	stdout, errOut := cmd.StdoutPipe()
	stderr, errErr := cmd.StderrPipe()
	if err := errors.Join(errIn, errOut, errErr); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	c := &localChannel{Reader: stdout, WriteCloser: stdin, errors: stderr, cmd: cmd, reap: sync.OnceValue(cmd.Wait)}
	c.forget = context.AfterFunc(t.life, func() { _ = stdin.Close() })
	return c, nil
}

type localChannel struct {
	io.Reader
	io.WriteCloser
	errors io.Reader
	cmd    *exec.Cmd
	reap   func() error
	forget func() bool
}

func (c *localChannel) CloseWrite() error { return c.WriteCloser.Close() }
func (c *localChannel) stderr() io.Reader { return c.errors }

func (c *localChannel) Close() error {
	c.forget()
	_ = c.CloseWrite()
	return c.reap()
}

func (c *localChannel) wait() (int, error) {
	if err := c.reap(); c.cmd.ProcessState == nil {
		return -1, err
	}
	if status, ok := c.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return c.cmd.ProcessState.ExitCode(), nil
}
