package remote

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/remote/internal/display"
)

const (
	defaultTimeout = time.Minute
	maxOutput      = 64 << 20
	maxOutputLines = 2_000_000 // what is made of a line takes far more room than a short one does
)

// A Script is POSIX sh to run on a host. It travels on stdin, so neither its
// text nor its values show on a command line there.
type Script = sh.Script

// A Var is a shell variable of a Script.
type Var = sh.Var

// An ExitError says that a script ended with a code other than 0.
type ExitError struct {
	Script string
	Code   int
	Stderr string // the end of it
}

func (e *ExitError) Error() string {
	if e.Stderr != "" {
		return e.Stderr
	}
	return fmt.Sprintf("%s ended with exit code %d", e.Script, e.Code)
}

// Run runs s and returns its stdout, which may be at most 64 MiB and 2,000,000 lines.
func (c *Conn) Run(ctx context.Context, s Script) ([]byte, error) {
	var stdout cappedBuffer
	err := c.Stream(ctx, s, &stdout, io.Discard)
	return stdout.data, err
}

// Stream runs s and passes on its output as it comes, one write at a time. The
// script is ended when ctx ends, and nothing is written after Stream returns.
func (c *Conn) Stream(ctx context.Context, s Script, stdout, stderr io.Writer) error {
	ctx, cancel := withTimeout(ctx, s)
	defer cancel()
	var output gate
	defer output.shut()

	if !s.WatchesStdin {
		s.Text = "end_with_client\n" + s.Text
	}
	p, err := c.start(ctx, s, output.to(stderr))
	if err != nil {
		return err
	}
	defer p.abandon()
	done := make(chan error, 1)
	go func() {
		if _, err := io.Copy(output.to(stdout), p.stdout); err != nil {
			done <- err
			return
		}
		done <- p.wait()
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func withTimeout(ctx context.Context, s Script) (context.Context, context.CancelFunc) {
	switch s.Timeout {
	case sh.NoTimeout:
		return context.WithCancel(ctx)
	case 0:
		s.Timeout = defaultTimeout
	}
	return context.WithTimeoutCause(ctx, s.Timeout, &TimeoutError{Script: s.Name, After: s.Timeout})
}

// A TimeoutError says that a script was ended because it took too long.
type TimeoutError struct {
	Script string
	After  time.Duration
}

func (e *TimeoutError) Error() string {
	return fmt.Sprintf("%s gave no answer in %s", e.Script, e.After.Round(100*time.Millisecond))
}

// A process is a running script.
type process struct {
	shell
	conn       *Conn
	name       string
	began      time.Time
	stderrTail display.Tail
	stderrDone chan struct{}
}

func (c *Conn) start(ctx context.Context, s Script, stderr io.Writer) (*process, error) {
	s.Text = c.preamble + s.Text
	began := time.Now()
	startShell := c.startShell
	if c.sudo != nil {
		startShell = c.startSudoShell
	}
	started, err := startShell(ctx, s)
	if err != nil {
		return nil, err
	}
	p := &process{shell: started, conn: c, name: s.Name, began: began, stderrDone: make(chan struct{})}
	go func() {
		defer close(p.stderrDone)
		_, _ = io.Copy(io.MultiWriter(&p.stderrTail, stderr), p.stderr)
	}()
	return p, nil
}

// wait tells how the script ended. Its stdout must have been read to the end.
func (p *process) wait() error {
	<-p.stderrDone
	code, err := p.Wait()
	p.conn.Logf("%s: exit code %d after %s", p.name, code, time.Since(p.began).Round(time.Millisecond))
	switch {
	case err != nil:
		return explainLoss(err)
	case !p.stdout.found.Load():
		output := strings.TrimSpace(p.stdout.skipped.String() + "\n" + p.stderr.skipped.String())
		return hint.With(fmt.Errorf("the login does not run commands (exit code %d): %s", code, output),
			"check that 'ssh %s true' works, and that no rc file there reads input or starts another shell", p.conn.target.Name)
	case code != 0:
		return &ExitError{Script: p.name, Code: code, Stderr: p.stderrTail.String()}
	}
	return nil
}
