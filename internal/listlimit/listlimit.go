// Package listlimit bounds the memory that a host's listing of files can take.
package listlimit

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"sync/atomic"

	"github.com/fleet/fleet/internal/hint"
)

const (
	maxEntries    = 2_000_000
	maxBytes      = 512 << 20 // as SFTP sends it, and again of the paths made of that
	maxPathLength = 4096      // Linux takes no longer one
)

// ErrExceeded says that a listing is too large.
var ErrExceeded = hint.With(errors.New("there are more than 2,000,000 files or 512 MiB of names, or a path is longer than 4096 bytes"),
	"pack them on the host, or use rsync")

// A Guard watches what an SFTP server sends, since the sftp package reads a
// folder's names for as long as they come. Read fails once there are too many.
type Guard struct {
	from    *bufio.Reader
	greeted bool
	unread  int64 // of the packet

	names, bytes atomic.Int64
}

// NewGuard returns a reader of all that server sends.
func NewGuard(server io.Reader) *Guard { return &Guard{from: bufio.NewReader(server)} }

// Reset begins the count anew.
func (g *Guard) Reset() {
	g.names.Store(0)
	g.bytes.Store(0)
}

// Exceeded reports whether the server has listed too much.
func (g *Guard) Exceeded() bool { return g.names.Load() > maxEntries || g.bytes.Load() > maxBytes }

func (g *Guard) Read(p []byte) (int, error) {
	if g.unread == 0 {
		if err := g.beginPacket(); err != nil {
			return 0, err
		}
	}
	n, err := g.from.Read(p[:min(int64(len(p)), g.unread)])
	g.unread -= int64(n)
	return n, err
}

// beginPacket looks at a packet's length and kind, and at the count of names that follows the id.
func (g *Guard) beginPacket() error {
	const kindHandle, kindNames, kindAt, countAt = 102, 104, 4, 9
	head, err := g.from.Peek(kindAt + 1)
	if err != nil {
		return err
	}
	g.unread = kindAt + int64(binary.BigEndian.Uint32(head))
	if !g.greeted {
		g.greeted = true // it may be text from an rc file, which the library refuses
		return nil
	}
	switch head[kindAt] {
	case kindHandle:
		g.names.Add(-2) // a folder's "." and ".."
	case kindNames:
		head, err = g.from.Peek(countAt + 4)
		if err != nil {
			return err
		}
		g.names.Add(int64(binary.BigEndian.Uint32(head[countAt:])))
		g.bytes.Add(g.unread)
	}
	if g.Exceeded() {
		return ErrExceeded
	}
	return nil
}

// A Budget bounds the paths that are made of a host's names, each of which repeats its folders.
type Budget struct{ count, bytes int }

// Add counts a path, and returns ErrExceeded if that is one too many.
func (b *Budget) Add(path string) error {
	b.count++
	b.bytes += len(path)
	if len(path) > maxPathLength || b.count > maxEntries || b.bytes > maxBytes {
		return ErrExceeded
	}
	return nil
}
