package hostconn

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/fleet/fleet/internal/job"
)

// A host sends the logs of many jobs as frames. Each begins with a line that has the job's number:
//
//	raw NUMBER SIZE       followed by that many bytes of the log
//	part NUMBER N M END   the next raw frame goes up to offset END of part N of the log; the host has part M before that
//	base64 NUMBER TEXT    bytes of the log
//	sample NUMBER TEXT    in base64, the latest output, which may not have reached the log yet
//	cut NUMBER SIZE       that many bytes are missing here; 0 if it is not known how many
//	failed NUMBER         the log could not be read to its end
const (
	longestHeader = 4096 // which a pipe takes at once
	fullBase64    = 4000
)

var errNotALog = errors.New("the host sends something that is not a log")

// A logSink takes the frames of one job.
type logSink interface {
	write(data []byte) error
	endFrame()
	sample(data []byte)
	cut(size int64) error
}

// A frameReader is the stdout of a script that sends logs.
type frameReader struct {
	jobs int
	sink func(number int) logSink // is called for each frame

	header  []byte
	current logSink
	left    int64 // of a raw frame
	failed  []int
	reached map[int]logPosition // by job; one that has none may begin anywhere
}

type logPosition struct{ part, offset int64 }

// moveTo tells of what the host has dropped since the job's last frame.
func (r *frameReader) moveTo(number int, text string) error {
	var to logPosition
	var partBefore int64
	if _, err := fmt.Sscan(text, &to.part, &partBefore, &to.offset); err != nil {
		return errNotALog
	}
	from, hasBegun := r.reached[number]
	if to.part >= from.part {
		r.reached[number] = to
	}
	if !hasBegun || to.part <= from.part || partBefore == to.part-1 {
		return nil
	}
	missing := (to.part - from.part - 1) * job.LogPartSize
	if from.part > 0 { // the first part is never dropped
		missing += job.LogPartSize - from.offset
	}
	if missing <= 0 {
		return nil
	}
	return r.current.cut(missing)
}

func newFrameReader(jobs int, sink func(number int) logSink) *frameReader {
	return &frameReader{jobs: jobs, sink: sink, reached: map[int]logPosition{}}
}

func (r *frameReader) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		read := r.readHeader
		if r.left > 0 {
			read = r.readRaw
		}
		n, err := read(rest)
		if err != nil {
			return 0, err
		}
		rest = rest[n:]
	}
	return len(p), nil
}

func (r *frameReader) readRaw(p []byte) (int, error) {
	p = p[:min(int64(len(p)), r.left)]
	r.left -= int64(len(p))
	err := r.current.write(p)
	if r.left == 0 {
		r.current.endFrame()
	}
	return len(p), err
}

func (r *frameReader) readHeader(p []byte) (int, error) {
	line, _, isWhole := bytes.Cut(p, []byte("\n"))
	r.header = append(r.header, line...)
	if len(r.header) > longestHeader {
		return 0, errNotALog
	}
	if !isWhole {
		return len(p), nil
	}
	header := string(r.header)
	r.header = r.header[:0]
	return len(line) + 1, r.beginFrame(header)
}

func (r *frameReader) beginFrame(header string) error {
	kind, rest, _ := strings.Cut(header, " ")
	numberText, value, _ := strings.Cut(rest, " ")
	number, err := strconv.Atoi(numberText)
	if err != nil || number < 0 || number >= r.jobs {
		return errNotALog
	}
	r.current = r.sink(number)
	switch kind {
	case "raw", "cut":
		size, err := strconv.ParseInt(value, 10, 64)
		if err != nil || size < 0 {
			return errNotALog
		}
		if kind == "cut" {
			return r.current.cut(size)
		}
		r.left = size
	case "base64", "sample":
		data, err := base64.StdEncoding.DecodeString(value)
		if err != nil {
			return errNotALog
		}
		if kind == "sample" {
			r.current.sample(data)
			return nil
		}
		if len(value) < fullBase64 { // else more follows at once
			defer r.current.endFrame()
		}
		return r.current.write(data)
	case "part":
		return r.moveTo(number, value)
	case "failed":
		r.failed = append(r.failed, number)
	default:
		return errNotALog
	}
	return nil
}
