package joblog

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/job"
)

// The first looks come sooner, for the job that ends at once.
const firstPoll, pollInterval = 2 * time.Millisecond, 30 * time.Millisecond

// Copy passes on the log in dir, each stream to its writer. It follows the log while isLive is true.
func Copy(ctx context.Context, dir string, stdout, stderr io.Writer, isLive func() bool) error {
	part, err := openPart(dir, 0)
	if err != nil {
		return err
	}
	defer func() { part.file.Close() }()
	pause := firstPoll
	for {
		// In this order, what is read below is complete once either says so.
		wasLive := isLive()
		next := nextPart(dir, part.number)
		if err := part.copyNew(stdout, stderr); err != nil {
			return err
		}
		switch {
		case next > 0:
			opened, err := openPart(dir, next)
			if errors.Is(err, fs.ErrNotExist) { // it has just been dropped
				continue
			}
			if err != nil {
				return err
			}
			if cut := next - part.number - 1; cut > 0 {
				fmt.Fprintf(stderr, "\n%s\n", job.LogCutNotice(int64(cut)*job.LogPartSize))
			}
			part.file.Close()
			part = opened
		case !wasLive:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		default:
			time.Sleep(pause)
			pause = min(pause+pause/8, pollInterval)
		}
	}
}

// nextPart returns the number of the first part after that one, or 0.
func nextPart(dir string, after int) (next int) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		suffix, isPart := strings.CutPrefix(entry.Name(), "log.")
		number, _ := strconv.Atoi(suffix)
		if isPart && number > after && (next == 0 || number < next) {
			next = number
		}
	}
	return next
}

type partReader struct {
	number int
	file   *os.File
	offset int64
	stream Stream

	streamsOffset int64 // how much of the streams file has been followed
}

func openPart(dir string, number int) (*partReader, error) {
	file, err := os.Open(partPath(dir, number))
	return &partReader{number: number, file: file, stream: Stdout}, err
}

// copyNew passes on what the part has gained.
func (p *partReader) copyNew(stdout, stderr io.Writer) error {
	info, err := p.file.Stat()
	if err != nil || info.Size() == p.offset {
		return err
	}
	copyUpTo := func(end int64) error {
		to := stdout
		if p.stream == Stderr {
			to = stderr
		}
		n, err := io.CopyN(to, p.file, end-p.offset)
		p.offset += n
		return err
	}
	for offset, stream := range p.switchesBefore(info.Size()) {
		if err := copyUpTo(offset); err != nil {
			return err
		}
		p.stream = stream
	}
	return copyUpTo(info.Size())
}

// switchesBefore yields the changes of stream that have not been followed yet.
func (p *partReader) switchesBefore(end int64) iter.Seq2[int64, Stream] {
	return func(yield func(int64, Stream) bool) {
		streams, err := os.Open(p.file.Name() + streamsSuffix)
		if err != nil { // all is stdout
			return
		}
		defer streams.Close()
		lines := bufio.NewReader(io.NewSectionReader(streams, p.streamsOffset, math.MaxInt64-p.streamsOffset))
		for {
			line, err := lines.ReadString('\n')
			offsetText, streamText, _ := strings.Cut(strings.TrimSpace(line), " ")
			offset := int64(job.Number(offsetText))
			if err != nil || offset >= end {
				return
			}
			p.streamsOffset += int64(len(line))
			if !yield(max(offset, p.offset), Stream(job.Number(streamText))) {
				return
			}
		}
	}
}
