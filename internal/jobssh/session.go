package jobssh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"sync/atomic"

	"golang.org/x/crypto/ssh"

	"github.com/fleet/fleet/internal/enter"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/relay"
)

const (
	// failureCode is ssh's own for a command that it could not run.
	failureCode = 255
	// brokenPipeCode is that of a command that SIGPIPE has ended.
	brokenPipeCode = 141
)

// A session is one command, shell or SFTP server in the job.
type session struct {
	*server
	channel ssh.Channel

	terminal   *enter.Terminal
	resizes    chan job.WindowSize // holds the latest
	hasStarted bool
	isUnread   atomic.Bool // the client's stdout has closed
}

// A program is what a session runs.
type program func(context.Context) (exitCode int, err error)

// serveSession returns once the client has closed the channel.
func (s *server) serveSession(ctx context.Context, opening ssh.NewChannel) {
	channel, requests, err := opening.Accept()
	if err != nil {
		return
	}
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	session := &session{server: s, channel: channel, resizes: make(chan job.WindowSize, 1)}
	for request := range requests {
		run := session.programOf(request)
		_ = request.Reply(run != nil || session.configure(request), nil) // fails only if the client has gone
		if run != nil {
			session.hasStarted = true
			go session.runToEnd(ctx, run)
		}
	}
}

// programOf returns nil for a request that starts nothing.
func (s *session) programOf(request *ssh.Request) program {
	var argument struct{ Text string }
	hasArgument := ssh.Unmarshal(request.Payload, &argument) == nil
	switch {
	case s.hasStarted:
		return nil
	case request.Type == "shell" && s.terminal == nil:
		return s.command(job.ScriptShell) // which is how VS Code starts its server
	case request.Type == "shell":
		return s.command(job.InteractiveShell())
	case request.Type == "exec" && hasArgument:
		return s.command(argument.Text)
	case request.Type == "subsystem" && argument.Text == "sftp":
		return s.serveSFTP
	}
	return nil
}

// configure reports whether it has granted the request. Variables are refused, since the job has its own.
func (s *session) configure(request *ssh.Request) bool {
	switch request.Type {
	case "pty-req":
		var wanted struct {
			Type          string
			Columns, Rows uint32
			Rest          []byte `ssh:"rest"`
		}
		if ssh.Unmarshal(request.Payload, &wanted) != nil {
			return false
		}
		s.terminal = &enter.Terminal{Terminal: job.Terminal{Type: wanted.Type, Size: sizeOf(wanted.Columns, wanted.Rows)}, Resizes: s.resizes}
		return true
	case "window-change":
		var window struct{ Columns, Rows, Width, Height uint32 }
		if ssh.Unmarshal(request.Payload, &window) != nil {
			return false
		}
		select {
		case <-s.resizes:
		default:
		}
		s.resizes <- sizeOf(window.Columns, window.Rows)
		return true
	case "eow@openssh.com":
		s.isUnread.Store(true)
		return true
	}
	return false
}

func sizeOf(columns, rows uint32) job.WindowSize {
	return job.WindowSize{Columns: uint16(min(columns, math.MaxUint16)), Rows: uint16(min(rows, math.MaxUint16))}
}

func (s *session) command(text string) program {
	command := enter.Command{Text: text, Terminal: s.terminal, Stdin: s.channel, Stdout: s, Stderr: s.channel.Stderr()}
	return func(ctx context.Context) (int, error) { return enter.Run(ctx, s.host, s.job, command) }
}

// Write is the command's stdout.
func (s *session) Write(data []byte) (int, error) {
	if s.isUnread.Load() {
		return 0, errUnread
	}
	return s.channel.Write(data)
}

var errUnread = errors.New("nobody reads the output any more")

func (s *session) serveSFTP(ctx context.Context) (int, error) {
	files, err := s.open(ctx, relay.Target{Kind: relay.SFTP})
	if err != nil {
		return 0, err
	}
	defer files.Close()
	go func() {
		_, _ = io.Copy(files, s.channel) // a failure shows in the other direction
		_ = files.CloseWrite()
	}()
	if _, err := io.Copy(s.channel, files); err != nil {
		return 0, errors.New("the SFTP session was cut short")
	}
	return 0, nil
}

// runToEnd tells the client how the program has ended, unless it has gone.
func (s *session) runToEnd(ctx context.Context, run program) {
	defer s.channel.Close()
	code, err := run(ctx)
	switch {
	case errors.Is(err, errUnread):
		code = brokenPipeCode
	case err != nil:
		code = failureCode
		_, _ = fmt.Fprintf(s.channel.Stderr(), "fleet: %s: %v\r\n", s.job.Name, err)
	}
	_ = s.channel.CloseWrite()
	_, _ = s.channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Code uint32 }{uint32(code)}))
}
