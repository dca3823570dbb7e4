package remote

import (
	"bufio"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/sh"
)

var (
	//go:embed command.sh
	commandLibrary string
	//go:embed command_attached.sh
	attachedScript string
	//go:embed command_detached.sh
	detachedScript string
	//go:embed command_input.sh
	inputScript string
)

// endTimeout is how long a host gets to end a command: more than it waits between TERM and KILL.
const endTimeout = 15 * time.Second

// A Command is a user's own, as opposed to a Script. It runs in bash, or in sh
// where there is none, with the environment that the login has under ssh.
type Command struct {
	Text    string        // shell text
	Timeout time.Duration // 0 for none

	Stdin          io.Reader // nil for none; a Read may still be under way when Exec returns
	Stdout, Stderr io.Writer
}

// Exec runs command and returns its exit code, which is 128+N after signal N.
// If ctx ends, the time is up or the client dies, the command and its children
// get SIGTERM, and SIGKILL three seconds later. Input takes a second session.
func (c *Conn) Exec(ctx context.Context, command Command) (exitCode int, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var output gate
	defer output.shut()
	if command.Timeout > 0 {
		timer := time.AfterFunc(command.Timeout, func() { cancel(&TimeoutError{Script: "the command", After: command.Timeout}) })
		defer timer.Stop()
	}
	// A writer that fails ends the command, whose output must still be drained.
	to := func(w io.Writer) io.Writer { return cancellingWriter{output.to(w), cancel} }

	vars := []Var{{Name: "_text", Value: command.Text}, sh.Flag("_has_input", command.Stdin != nil), sh.Flag("_as_root", c.isRoot())}
	p, err := c.start(ctx, Script{Name: "exec", Text: sh.Processes + commandLibrary + attachedScript, Vars: vars}, to(command.Stderr))
	if err != nil {
		return 0, err
	}
	defer p.abandon()
	done := make(chan error, 1)
	go func() {
		stdout := bufio.NewReader(p.stdout)
		pipe, err := stdout.ReadSlice('\n')
		if err == nil && command.Stdin != nil {
			go func(pipe string) {
				if err := c.feed(ctx, pipe, command.Stdin); err != nil {
					cancel(fmt.Errorf("sending stdin: %w", err))
					return
				}
				_, _ = io.WriteString(p.Channel, "whole\n") // fails only if the command is over
			}(strings.TrimSpace(string(pipe)))
		}
		_, _ = io.Copy(to(command.Stdout), stdout) // wait tells of a lost link
		done <- p.wait()
	}()

	select {
	case err = <-done:
	case <-ctx.Done():
		go func() { _ = p.CloseWrite() }()
		select {
		case <-done:
		case <-time.After(endTimeout):
		}
	}
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	if exit, ok := errors.AsType[*ExitError](err); ok {
		return exit.Code, nil
	}
	return 0, err
}

type cancellingWriter struct {
	io.Writer
	cancel context.CancelCauseFunc
}

func (w cancellingWriter) Write(p []byte) (int, error) {
	if _, err := w.Writer.Write(p); err != nil {
		w.cancel(err)
	}
	return len(p), nil
}

// feed returns nil once all of input is in the pipe, or nobody reads that any more.
func (c *Conn) feed(ctx context.Context, pipe string, input io.Reader) error {
	source := bufio.NewReaderSize(input, 32<<10)
	if more, err := hasMore(source); !more {
		return err
	}
	p, err := c.AsLogin().start(ctx, Script{Name: "stdin", Text: inputScript, Vars: []Var{{Name: "pipe", Value: pipe}}}, io.Discard)
	if err != nil {
		return err
	}
	defer p.abandon()
	defer context.AfterFunc(ctx, p.abandon)()
	for sending := p.stdout.skip() == nil; sending; {
		more, err := hasMore(source)
		if err != nil {
			return err
		}
		if !more {
			break
		}
		_, err = io.CopyN(p.Channel, source, int64(source.Buffered()))
		sending = err == nil // else the script has ended, and tells why
	}
	_ = p.CloseWrite()
	_, _ = io.Copy(io.Discard, p.stdout)
	return p.wait()
}

func hasMore(r *bufio.Reader) (bool, error) {
	_, err := r.Peek(1)
	if errors.Is(err, io.EOF) {
		return false, nil
	}
	return err == nil, err
}

// Detach starts command with no input, to go on without the client. Its output
// goes to a new file in logDir, below the home folder.
// pid is also the id of its process group.
func (c *Conn) Detach(ctx context.Context, command Command, logDir string) (pid int, log string, err error) {
	seconds := ""
	if command.Timeout > 0 {
		seconds = strconv.FormatFloat(command.Timeout.Seconds(), 'f', -1, 64)
	}
	output, err := c.Run(ctx, Script{Name: "exec", Text: commandLibrary + detachedScript, Vars: []Var{
		{Name: "_text", Value: command.Text}, {Name: "_dir", Value: logDir}, {Name: "_seconds", Value: seconds},
	}})
	if err != nil {
		return 0, "", err
	}
	id, log, _ := strings.Cut(string(output), " ")
	pid, err = strconv.Atoi(id)
	return pid, log, err
}
