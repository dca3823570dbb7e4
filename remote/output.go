package remote

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/remote/internal/display"
)

// afterMarker drops what a login's rc files print before the script begins.
type afterMarker struct {
	reader  *bufio.Reader
	skip    func() error // returns once the marker is read; safe for concurrent use
	found   atomic.Bool
	skipped display.Tail
}

func newAfterMarker(r io.Reader, marker string) *afterMarker {
	a := &afterMarker{reader: bufio.NewReader(r)}
	a.skip = sync.OnceValue(func() error { return a.readPast([]byte(marker + "\n")) })
	return a
}

func (a *afterMarker) readPast(marker []byte) error {
	for {
		line, err := a.reader.ReadSlice('\n')
		if bytes.Equal(line, marker) {
			a.found.Store(true)
			return nil
		}
		_, _ = a.skipped.Write(line)
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

func (a *afterMarker) Read(p []byte) (int, error) {
	if err := a.skip(); err != nil {
		return 0, err
	}
	return a.reader.Read(p)
}

type cappedBuffer struct {
	data  []byte
	lines int
}

func (b *cappedBuffer) Write(p []byte) (int, error) {
	b.lines += bytes.Count(p, []byte("\n"))
	if len(b.data)+len(p) > maxOutput || b.lines > maxOutputLines {
		return 0, hint.With(fmt.Errorf("the host printed more than %d MiB or %d lines", maxOutput>>20, maxOutputLines),
			"'fleet clean' removes ended jobs; -v shows which step it was")
	}
	b.data = append(b.data, p...)
	return len(p), nil
}

// A gate serialises writes, and stops those of goroutines that are still
// reading from a dead link after their caller has returned.
type gate struct {
	mu     sync.Mutex
	isShut bool
}

type gatedWriter struct {
	*gate
	w io.Writer
}

func (g *gate) to(w io.Writer) io.Writer { return gatedWriter{g, w} }

func (g *gate) shut() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.isShut = true
}

func (g gatedWriter) Write(p []byte) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.isShut {
		return 0, io.ErrClosedPipe
	}
	return g.w.Write(p)
}
