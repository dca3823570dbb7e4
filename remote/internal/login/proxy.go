package login

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/fleet/fleet/remote/internal/transport"
)

// A proxy is a running ProxyCommand, as a connection.
type proxy struct {
	transport.Addressless
	io.Reader
	io.Writer
	command *exec.Cmd
	stop    func()

	mu     sync.Mutex
	stderr []byte
}

func startProxy(line string) (*proxy, error) {
	p := &proxy{command: proxyCommand(line)}
	p.command.Stderr = (*proxyStderr)(p)
	p.command.WaitDelay = 200 * time.Millisecond // its children may hold stderr
	stdin, err := p.command.StdinPipe()
	if err != nil {
		return nil, err
	}
	// Wait would close a StdoutPipe before the last bytes were read.
	stdout, childStdout, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, stdin.Close())
	}
	p.Reader = stdout
	p.Writer = stdin
	p.command.Stdout = childStdout
	if err := errors.Join(p.command.Start(), childStdout.Close()); err != nil {
		return nil, errors.Join(err, stdout.Close())
	}
	p.stop = sync.OnceFunc(func() {
		_ = stdin.Close()
		_ = stdout.Close()
		// Most proxies end at once on seeing that, and may first say why they failed.
		kill := time.AfterFunc(200*time.Millisecond, func() { _ = p.command.Process.Kill() })
		defer kill.Stop()
		_ = p.command.Wait()
	})
	return p, nil
}

func (p *proxy) Close() error {
	p.stop()
	return nil
}

// stopAndReadStderr ends the proxy and returns the end of what it wrote to stderr.
func (p *proxy) stopAndReadStderr() string {
	p.stop()
	p.mu.Lock()
	defer p.mu.Unlock()
	return string(p.stderr)
}

type proxyStderr proxy

func (p *proxyStderr) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stderr = append(p.stderr, data...)
	p.stderr = p.stderr[max(len(p.stderr)-2048, 0):]
	return len(data), nil
}
