package transport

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

type localTransport struct {
	life context.Context
	end  context.CancelFunc
}

// Local returns the transport to this machine.
func Local() Transport {
	life, end := context.WithCancel(context.Background())
	return &localTransport{life, end}
}

func (t *localTransport) Close() error {
	t.end()
	return nil
}

func (*localTransport) Ping(context.Context) error { return nil }

func (t *localTransport) Dial(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

func (t *localTransport) SFTP(context.Context) (io.ReadWriteCloser, error) {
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

func (t *localTransport) Start(_ context.Context, line string, _ bool) (Channel, error) {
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
	c := &localChannel{Reader: stdout, WriteCloser: stdin, stderr: stderr, cmd: cmd, reap: sync.OnceValue(cmd.Wait)}
	c.forget = context.AfterFunc(t.life, func() { _ = stdin.Close() })
	return c, nil
}

type localChannel struct {
	io.Reader
	io.WriteCloser
	stderr io.Reader
	cmd    *exec.Cmd
	reap   func() error
	forget func() bool
}

func (c *localChannel) CloseWrite() error { return c.WriteCloser.Close() }
func (c *localChannel) Stderr() io.Reader { return c.stderr }

func (c *localChannel) Close() error {
	c.forget()
	_ = c.CloseWrite()
	return c.reap()
}

func (c *localChannel) Wait() (int, error) {
	err := c.reap()
	if c.cmd.ProcessState == nil {
		return -1, err
	}
	if status, ok := c.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return c.cmd.ProcessState.ExitCode(), nil
}
