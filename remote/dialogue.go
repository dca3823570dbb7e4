package remote

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"sync"
	"time"
)

const (
	heartbeat = 5 * time.Second
	maxLine   = 1 << 20
)

// A Dialogue is a running script that prints lines and takes messages. The
// script learns from a failing "receive" that the client is gone or frozen, so
// that what it holds never depends on the connection.
type Dialogue struct {
	process *process
	lines   chan string
	err     error // why lines was closed

	sendMu    sync.Mutex
	closed    chan struct{}
	closeOnce sync.Once
}

// Converse starts s. The script's Timeout does not apply; each call has a context.
func (c *Conn) Converse(ctx context.Context, s Script) (*Dialogue, error) {
	p, err := c.start(ctx, s, io.Discard)
	if err != nil {
		return nil, err
	}
	d := &Dialogue{process: p, lines: make(chan string), closed: make(chan struct{})}
	go d.read()
	return d, nil
}

func (d *Dialogue) read() {
	defer close(d.lines)
	// Before the marker, a heartbeat could land inside the script's own text.
	if d.process.stdout.skip() == nil {
		go d.beat()
	}
	scanner := bufio.NewScanner(d.process.stdout)
	scanner.Buffer(nil, maxLine)
	for scanner.Scan() {
		select {
		case d.lines <- scanner.Text():
		case <-d.closed:
		}
	}
	d.err = scanner.Err()
	if d.err == nil {
		d.err = d.process.wait()
	}
	if d.err == nil {
		d.err = io.EOF
	}
}

func (d *Dialogue) beat() {
	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			d.write("\n")
		case <-d.closed:
			return
		}
	}
}

// write drops errors: the reader sees the script's end, with a better reason.
func (d *Dialogue) write(text string) {
	d.sendMu.Lock()
	defer d.sendMu.Unlock()
	_, _ = io.WriteString(d.process.Channel, text)
}

// ReadLine returns the script's next line, or io.EOF once it has ended well.
func (d *Dialogue) ReadLine(ctx context.Context) (string, error) {
	select {
	case line, open := <-d.lines:
		if !open {
			return "", d.err
		}
		return line, nil
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

// Send passes message to the script's next "receive". Send only in answer to a
// line from the script, and only once.
func (d *Dialogue) Send(message string) {
	message += ".end" // lets the script tell a message that was cut short
	go d.write(fmt.Sprintf("%d\n%s", len(message), message))
}

// Finish makes the script's "receive" fail, and waits for the script to end.
func (d *Dialogue) Finish(ctx context.Context) error {
	defer d.Close()
	go func() {
		d.sendMu.Lock()
		defer d.sendMu.Unlock()
		_ = d.process.CloseWrite()
	}()
	for {
		_, err := d.ReadLine(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// Close makes the script's "receive" fail, and does not wait.
func (d *Dialogue) Close() {
	d.closeOnce.Do(func() {
		close(d.closed)
		d.process.abandon()
	})
}

// Lines runs s and yields what it prints, a line at a time. The last pair has an error, which is
// io.EOF if s has ended well. When the loop is left, the script's stdin closes.
func (c *Conn) Lines(ctx context.Context, s Script) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		dialogue, err := c.Converse(ctx, s)
		if err != nil {
			yield("", err)
			return
		}
		defer dialogue.Close()
		for {
			line, err := dialogue.ReadLine(ctx)
			if !yield(line, err) || err != nil {
				return
			}
		}
	}
}
