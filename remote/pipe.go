package remote

import (
	"context"
	"errors"
	"io"
	"sync"
)

// A Pipe is a running script's stdin and stdout, as they are. Write only once the script has printed something.
type Pipe struct {
	process *process
	ended   func() error
	unwatch func() bool
}

// Pipe starts s. The script's Timeout does not apply, and its session is closed when ctx ends.
func (c *Conn) Pipe(ctx context.Context, s Script) (*Pipe, error) {
	p, err := c.start(ctx, s, io.Discard)
	if err != nil {
		return nil, err
	}
	return &Pipe{process: p, ended: sync.OnceValue(p.wait), unwatch: context.AfterFunc(ctx, p.abandon)}, nil
}

// Read returns io.EOF once the script has ended well, and else why it has ended.
func (p *Pipe) Read(data []byte) (int, error) {
	n, err := p.process.stdout.Read(data)
	if errors.Is(err, io.EOF) && p.ended() != nil {
		return n, p.ended()
	}
	return n, err
}

func (p *Pipe) Write(data []byte) (int, error) { return p.process.Write(data) }

// CloseWrite ends the script's stdin.
func (p *Pipe) CloseWrite() error { return p.process.CloseWrite() }

// Close closes the session, and does not wait. On a dead link, a Read that is under way may go on for a while.
func (p *Pipe) Close() error {
	p.unwatch()
	p.process.abandon()
	return nil
}
