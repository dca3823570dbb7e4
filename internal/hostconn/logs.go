package hostconn

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/lines"
	"github.com/fleet/fleet/internal/sh"
)

//go:embed logs.sh
var logsLibrary string

// StreamLogs passes on the lines of jobs, whose logs s sends with the functions of logs.sh.
// s gets the jobs' handles as arguments, and the variables follow and tail (a count, or empty for all).
func StreamLogs(ctx context.Context, host Host, jobs []job.Job, options LogOptions, emit func(LogLine), s sh.Script) error {
	splitter := newLogSplitter(jobs, options, emit)
	defer splitter.flush()
	return readFrames(ctx, host, jobs, logsScript(s, jobs, options), splitter.sink)
}

// CopyLog is StreamLogs for all the bytes of one job, until it ends.
func CopyLog(ctx context.Context, host Host, j job.Job, to io.Writer, s sh.Script) error {
	jobs := []job.Job{j}
	s = logsScript(s, jobs, LogOptions{Tail: -1, Follow: true})
	return readFrames(ctx, host, jobs, s, func(int) logSink { return byteSink{to} })
}

func logsScript(s sh.Script, jobs []job.Job, options LogOptions) sh.Script {
	tail := sh.Var{Name: "tail"}
	if options.Tail >= 0 {
		tail.Value = strconv.Itoa(options.Tail)
	}
	s.Text = logsLibrary + s.Text
	s.Args = job.Handles(jobs)
	s.Vars = append(s.Vars, tail, sh.Flag("follow", options.Follow))
	s.Timeout = sh.NoTimeout
	return s
}

func readFrames(ctx context.Context, host Host, jobs []job.Job, s sh.Script, sink func(int) logSink) error {
	frames := newFrameReader(len(jobs), sink)
	if err := host.Stream(ctx, host.Script(s), frames, io.Discard); err != nil {
		return err
	}
	if len(frames.failed) > 0 {
		name := jobs[frames.failed[0]].Name
		return hint.With(fmt.Errorf("the log of %s could not be read to its end", name), "its last line here may say why")
	}
	return nil
}

// A byteSink passes a log on as it is.
type byteSink struct{ to io.Writer }

func (s byteSink) write(data []byte) error {
	_, err := s.to.Write(data)
	return err
}

func (s byteSink) cut(size int64) error { return s.write([]byte("\n" + job.LogCutNotice(size) + "\n")) }
func (byteSink) endFrame()              {}
func (byteSink) sample([]byte)          {}

// A logSplitter makes lines of the logs of several jobs.
type logSplitter struct {
	sinks  []*lineSink
	follow bool
	last   int // the job of the latest frame
}

func newLogSplitter(jobs []job.Job, options LogOptions, emit func(LogLine)) *logSplitter {
	s := &logSplitter{follow: options.Follow}
	for i := range jobs {
		sink := &lineSink{job: &jobs[i], emit: emit, showsRedraws: options.Follow && options.Redraws}
		sink.lines = lines.NewWriter(sink.emitLine)
		s.sinks = append(s.sinks, sink)
	}
	return s
}

func (s *logSplitter) sink(number int) logSink {
	// Logs that are not followed come one after another, and a job's lines stay together.
	if !s.follow && number != s.last {
		s.sinks[s.last].flush()
	}
	s.last = number
	return s.sinks[number]
}

func (s *logSplitter) flush() {
	for _, sink := range s.sinks {
		sink.flush()
	}
}

// A lineSink makes lines of one job's log.
type lineSink struct {
	job   *job.Job
	emit  func(LogLine)
	lines *lines.Writer

	showsRedraws bool
	redrawn      lines.Redrawn
	shown        string // the last redraw that was passed on
	isSampled    bool   // samples have come, which are ahead of the log
}

func (s *lineSink) emitLine(line string) {
	s.emit(LogLine{Job: s.job, Text: strings.TrimSuffix(line, "\r")})
}

func (s *lineSink) write(data []byte) error {
	if s.showsRedraws && !s.isSampled {
		s.redrawn.Add(data)
	}
	_, err := s.lines.Write(data)
	return err
}

func (s *lineSink) endFrame() {
	if text := s.redrawn.Text(); text != s.shown {
		s.shown = text
		s.emit(LogLine{Job: s.job, Text: text, Redraw: true})
	}
}

func (s *lineSink) sample(data []byte) {
	if s.showsRedraws {
		s.isSampled = true
		s.redrawn.Add(data)
		s.endFrame()
	}
}

func (s *lineSink) cut(size int64) error {
	s.flush()
	s.emitLine(job.LogCutNotice(size))
	return nil
}

func (s *lineSink) flush() {
	s.redrawn = lines.Redrawn{}
	s.endFrame()
	s.lines.Flush()
}
