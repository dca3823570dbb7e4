// Package spill keeps streams of any size in bounded memory, with the rest in
// private temporary files that no crash leaves behind.
package spill

import (
	"io"
	"os"

	"github.com/fleet/fleet/internal/hint"
)

// inMemory keeps most output, and any password or key, off the disk.
const inMemory = 32 << 10

// A Buffer is written from its start and read anywhere. The zero value is empty.
type Buffer struct {
	head []byte
	file *os.File
	size int64
}

func (b *Buffer) Write(p []byte) (int, error) {
	n := min(len(p), inMemory-len(b.head))
	b.head = append(b.head, p[:n]...)
	b.size += int64(n)
	if n == len(p) {
		return n, nil
	}
	if b.file == nil {
		file, err := os.CreateTemp("", "fleet-")
		if err != nil {
			return n, needsRoom(err)
		}
		b.file = file
		_ = os.Remove(file.Name()) // Windows refuses, and Close tries again
	}
	written, err := b.file.Write(p[n:])
	b.size += int64(written)
	return n + written, needsRoom(err)
}

func needsRoom(err error) error { return hint.With(err, "set TMPDIR to a folder with room") }

// ReadAt implements io.ReaderAt.
func (b *Buffer) ReadAt(p []byte, offset int64) (int, error) {
	n := copy(p, b.head[min(offset, int64(len(b.head))):])
	switch {
	case n == len(p):
		return n, nil
	case b.file == nil:
		return n, io.EOF
	}
	more, err := b.file.ReadAt(p[n:], offset+int64(n)-inMemory)
	return n + more, err
}

// Size is how much has been written.
func (b *Buffer) Size() int64 { return b.size }

// Reader reads all that has been written.
func (b *Buffer) Reader() io.Reader { return io.NewSectionReader(b, 0, b.size) }

// Close empties the Buffer.
func (b *Buffer) Close() {
	if b.file != nil {
		_ = b.file.Close() // nothing in it is wanted
		_ = os.Remove(b.file.Name())
	}
	*b = Buffer{}
}
