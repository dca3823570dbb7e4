package lines

import "bytes"

// redrawnSize is how much of a line's end is kept: several states of a progress bar.
const redrawnSize = 4096

// A Redrawn follows the unfinished last line of a stream, which a progress bar redraws after a carriage return.
type Redrawn struct{ end []byte }

// Add takes in the next bytes of the stream.
func (r *Redrawn) Add(p []byte) {
	if i := bytes.LastIndexByte(p, '\n'); i >= 0 {
		r.end = r.end[:0]
		p = p[i+1:]
	}
	r.end = append(r.end, p[max(len(p)-redrawnSize, 0):]...)
	r.end = r.end[max(len(r.end)-redrawnSize, 0):]
}

// Text returns what the line shows now, or "" if it has no carriage return.
func (r *Redrawn) Text() string {
	if bytes.IndexByte(r.end, '\r') < 0 {
		return ""
	}
	line := bytes.TrimRight(r.end, "\r")
	return string(line[bytes.LastIndexByte(line, '\r')+1:])
}
