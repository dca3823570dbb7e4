// Package lines splits a stream of any size into lines, in bounded memory.
package lines

import "bytes"

// longest is the length at which a line is broken.
const longest = 256 << 10

// A Writer passes on each line, without its line feed, as soon as it is whole.
type Writer struct {
	emit    func(line string)
	partial []byte
}

// NewWriter returns a Writer that calls emit.
func NewWriter(emit func(line string)) *Writer { return &Writer{emit: emit} }

func (w *Writer) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		room := longest - len(w.partial)
		end := bytes.IndexByte(rest[:min(len(rest), room+1)], '\n')
		switch {
		case end >= 0:
			w.finish(rest[:end])
			rest = rest[end+1:]
		case len(rest) > room:
			w.finish(rest[:room])
			rest = rest[room:]
		default:
			w.partial = append(w.partial, rest...)
			rest = nil
		}
	}
	return len(p), nil
}

func (w *Writer) finish(end []byte) {
	w.emit(string(w.partial) + string(end))
	w.partial = w.partial[:0]
}

// Flush passes on a last line that has no line feed.
func (w *Writer) Flush() {
	if len(w.partial) > 0 {
		w.finish(nil)
	}
}
