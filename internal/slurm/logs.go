package slurm

import (
	"bufio"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/lines"
	"github.com/fleet/fleet/internal/sh"
)

//go:embed logs.sh
var logsScript string

// Logs implements hostconn.Runner.
func (Runner) Logs(ctx context.Context, host hostconn.Host, jobs []job.Job, options hostconn.LogOptions, emit func(hostconn.LogLine)) error {
	writers := make([]*lines.Writer, len(jobs))
	for i := range jobs {
		writers[i] = lines.NewWriter(func(line string) { emit(hostconn.LogLine{Job: &jobs[i], Text: strings.TrimSuffix(line, "\r")}) })
	}
	last := 0
	err := stream(ctx, host, jobs, options, func(i int) io.Writer {
		if !options.Follow && i != last {
			writers[last].Flush()
		}
		last = i
		return writers[i]
	})
	for _, w := range writers {
		w.Flush()
	}
	return err
}

// Attach implements hostconn.Runner. It waits for a job that has not started. stderr is mixed into stdout.
func (Runner) Attach(ctx context.Context, host hostconn.Host, j job.Job, stdout, _ io.Writer) error {
	return stream(ctx, host, []job.Job{j}, hostconn.LogOptions{Tail: -1, Follow: true}, func(int) io.Writer { return stdout })
}

func stream(ctx context.Context, host hostconn.Host, jobs []job.Job, options hostconn.LogOptions, writer func(int) io.Writer) error {
	tail := sh.Var{Name: "tail"}
	if options.Tail >= 0 {
		tail.Value = strconv.Itoa(options.Tail)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	reader, pipe := io.Pipe()
	sorted := make(chan error, 1)
	go func() {
		err := sortPieces(bufio.NewReader(reader), len(jobs), writer)
		if err != nil {
			cancel(err)
		}
		reader.CloseWithError(err)
		sorted <- err
	}()
	err := host.Stream(ctx, script(host, sh.Script{
		Name: "logs", Text: logsScript, Args: job.Handles(jobs), Vars: []sh.Var{tail, sh.Flag("follow", options.Follow)}, Timeout: sh.NoTimeout,
	}), pipe, io.Discard)
	_ = pipe.Close() // never fails
	return cmp.Or(err, <-sorted)
}

func sortPieces(r *bufio.Reader, count int, writer func(int) io.Writer) error {
	for {
		head, err := r.ReadSlice('\n')
		if errors.Is(err, io.EOF) {
			return nil
		}
		var i, size int64
		if _, failed := fmt.Sscan(string(head), &i, &size); err != nil || failed != nil || i < 0 || i >= int64(count) {
			return errors.New("the host sends something that is not a log")
		}
		if _, err := io.CopyN(writer(int(i)), r, size); err != nil {
			return err
		}
	}
}
