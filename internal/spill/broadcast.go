package spill

import (
	"io"
	"os"
	"sync"
)

// segmentSize is the unit of buffering: a segment is freed once every reader has passed it.
const segmentSize = 16 << 20

// Broadcast returns n readers, each of which gives all of source at its own pace.
// source is read only as fast as the fastest asks. Every reader must be closed.
func Broadcast(source io.Reader, n int) []io.ReadCloser {
	readers := make([]io.ReadCloser, n)
	b := &broadcast{source: source, at: map[int64]int{0: n}, segments: map[int64]*Buffer{}}
	b.changed.L = &b.mu
	file, start, size := regularFile(source)
	for i := range readers {
		readers[i] = &reader{broadcast: b}
		if file != nil {
			readers[i] = io.NopCloser(io.NewSectionReader(file, start, size-start))
		}
	}
	return readers
}

// regularFile returns source if it needs no copy. Files in /proc claim to be empty.
func regularFile(source io.Reader) (file *os.File, start, size int64) {
	if file, ok := source.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
			if start, err := file.Seek(0, io.SeekCurrent); err == nil {
				return file, start, info.Size()
			}
		}
	}
	return nil, 0, 0
}

type broadcast struct {
	source io.Reader
	chunk  [64 << 10]byte

	mu       sync.Mutex
	changed  sync.Cond
	filling  bool
	size     int64
	err      error             // of source, or of keeping it
	segments map[int64]*Buffer // by number
	oldest   int64
	at       map[int64]int // how many readers are in each segment
}

// fill reads source once, without the lock, which slower readers need meanwhile.
func (b *broadcast) fill() {
	number := b.size / segmentSize
	n, err := b.source.Read(b.chunk[:min(int64(len(b.chunk)), (number+1)*segmentSize-b.size)])
	b.mu.Lock()
	defer b.mu.Unlock()
	defer b.changed.Broadcast()
	b.filling, b.err = false, err
	if len(b.at) == 0 {
		return
	}
	if b.segments[number] == nil {
		b.segments[number] = new(Buffer)
	}
	n, err = b.segments[number].Write(b.chunk[:n])
	if err != nil {
		b.err = err
	}
	b.size += int64(n)
}

func (b *broadcast) leave(number int64) {
	b.at[number]--
	if b.at[number] == 0 {
		delete(b.at, number)
	}
	for ; b.at[b.oldest] == 0 && b.segments[b.oldest] != nil; b.oldest++ {
		b.segments[b.oldest].Close()
		delete(b.segments, b.oldest)
	}
}

type reader struct {
	*broadcast
	offset int64
	closed bool
}

func (r *reader) Read(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.offset == r.size && r.err == nil && !r.closed {
		if !r.filling {
			r.filling = true
			go r.fill()
		}
		r.changed.Wait()
	}
	switch {
	case r.closed:
		return 0, os.ErrClosed
	case r.offset == r.size:
		return 0, r.err
	}
	number, within := r.offset/segmentSize, r.offset%segmentSize
	segment := r.segments[number]
	n, err := segment.ReadAt(p[:min(int64(len(p)), segment.Size()-within)], within)
	r.offset += int64(n)
	if r.offset/segmentSize > number {
		r.at[number+1]++
		r.leave(number)
	}
	return n, err
}

// Close also ends a Read that waits for source.
func (r *reader) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.closed {
		r.closed = true
		r.leave(r.offset / segmentSize)
		r.changed.Broadcast()
	}
	return nil
}
