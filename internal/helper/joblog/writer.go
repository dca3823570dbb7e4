// Package joblog keeps what a job prints, in order and within a limit, and remembers which bytes were stderr.
//
// The start of the output is the file log. What follows is in log.1, log.2 and so on, of which the last two
// are kept. Beside each lies a file NAME.streams, with a line "OFFSET STREAM" wherever the stream changes.
package joblog

import (
	"fmt"
	"os"
	"path"
	"strconv"
	"sync"

	"github.com/fleet/fleet/internal/job"
)

// A Stream is a job's stdout or stderr, by the number of its descriptor.
type Stream int

// The streams.
const (
	Stdout Stream = 1
	Stderr Stream = 2
)

const (
	partsKept = 2

	streamsSuffix = ".streams"
)

func partPath(dir string, part int) string {
	if part == 0 {
		return path.Join(dir, "log")
	}
	return path.Join(dir, "log."+strconv.Itoa(part))
}

// A Writer appends to a log. It is safe for concurrent use.
type Writer struct {
	dir      string
	partSize int64

	mutex   sync.Mutex
	part    int
	file    *os.File
	size    int64 // of file
	room    int64 // left in this part
	stream  Stream
	dropped int // bytes that no disk took
}

// Create begins the log in dir, or goes on with the one that is there.
func Create(dir string) (*Writer, error) { return create(dir, job.LogStartSize, job.LogPartSize) }

func create(dir string, startSize, partSize int64) (*Writer, error) {
	w := &Writer{dir: dir, partSize: partSize}
	part, room := 0, startSize
	for next := nextPart(dir, 0); next > 0; next = nextPart(dir, next) {
		part, room = next, partSize
	}
	if err := w.openPart(part, room); err != nil {
		return nil, err
	}
	if info, err := w.file.Stat(); err == nil && info.Size() > 0 {
		w.size, w.room = info.Size(), room-info.Size()
		w.stream = 0 // not known, so the next bytes name theirs
	}
	return w, nil
}

func appendTo(name string) (*os.File, error) {
	return os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
}

func (w *Writer) openPart(part int, room int64) error {
	file, err := appendTo(partPath(w.dir, part))
	if err != nil {
		return err
	}
	w.file.Close()
	w.part, w.file, w.size, w.room, w.stream = part, file, 0, room, Stdout
	if old := part - partsKept; old > 0 {
		os.Remove(partPath(w.dir, old))
		os.Remove(partPath(w.dir, old) + streamsSuffix)
	}
	return nil
}

// Append adds output. It never fails, so that a full disk does not end a job that only printed;
// the log says later how much is missing.
func (w *Writer) Append(stream Stream, output []byte) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.noteDropped()
	w.dropped += w.write(stream, output)
}

// Note adds a line of fleet's own.
func (w *Writer) Note(text string) { w.Append(Stderr, []byte("fleet: "+text+"\n")) }

func (w *Writer) noteDropped() {
	if w.dropped == 0 {
		return
	}
	note := fmt.Sprintf("\nfleet: %d bytes of output are missing here, since the disk took no more\n", w.dropped)
	if w.write(Stderr, []byte(note)) == 0 {
		w.dropped = 0
	}
}

// write returns how many bytes it could not write.
func (w *Writer) write(stream Stream, output []byte) int {
	for len(output) > 0 {
		if w.room <= 0 && w.openPart(w.part+1, w.partSize) != nil {
			break
		}
		piece := output[:min(int64(len(output)), w.room)]
		w.switchTo(stream)
		n, err := w.file.Write(piece)
		w.size += int64(n)
		w.room -= int64(n)
		output = output[n:]
		if err != nil {
			break
		}
	}
	return len(output)
}

// switchTo comes before the bytes that it speaks of, so that a reader never has them without it.
func (w *Writer) switchTo(stream Stream) {
	if stream == w.stream {
		return
	}
	streams, err := appendTo(partPath(w.dir, w.part) + streamsSuffix)
	if err != nil {
		return
	}
	defer streams.Close()
	if _, err := fmt.Fprintf(streams, "%d %d\n", w.size, stream); err == nil {
		w.stream = stream
	}
}

// Close ends the log.
func (w *Writer) Close() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.noteDropped()
	w.file.Close()
}
