// Package bootstrap starts the helper on a host, and sends it there first if the host lacks it.
package bootstrap

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/remote"
)

var (
	//go:embed folders.sh
	foldersLibrary string
	//go:embed find.sh
	findScript string
)

const (
	// exitAbsent is the exit code of find.sh, and of the shell if a clean removes what that has found.
	// The helper itself never ends with it.
	exitAbsent = 127
	// maxInstalls allows for a clean that removes the helper between its install and its start.
	maxInstalls  = 3
	helloTimeout = time.Minute
)

// A Session is a dialogue with a running helper.
type Session struct{ dialogue *remote.Dialogue }

// Start runs a command of the helper that holds a dialogue, and returns once the helper has greeted.
func Start(ctx context.Context, host hostconn.Host, command string, args ...string) (*Session, error) {
	return start(ctx, host, false, append([]string{command}, args...))
}

// StartWithAgent is Start for a command that gets the user's ssh agent.
func StartWithAgent(ctx context.Context, host hostconn.Host, command string) (*Session, error) {
	return start(ctx, host, true, []string{command})
}

func start(ctx context.Context, host hostconn.Host, forwardAgent bool, args []string) (*Session, error) {
	var session *Session
	err := withHelper(ctx, host, args, func(script sh.Script) error {
		script.ForwardAgent = forwardAgent
		dialogue, err := host.Converse(ctx, script)
		if err != nil {
			return err
		}
		if err := awaitHello(ctx, dialogue); err != nil {
			dialogue.Close()
			return err
		}
		session = &Session{dialogue}
		return nil
	})
	return session, err
}

func awaitHello(ctx context.Context, dialogue *remote.Dialogue) error {
	ctx, cancel := context.WithTimeoutCause(ctx, helloTimeout, &remote.TimeoutError{Script: "fleet's helper", After: helloTimeout})
	defer cancel()
	line, err := dialogue.ReadLine(ctx)
	switch {
	case errors.Is(err, io.EOF):
		return errors.New("fleet's helper ended without a greeting")
	case err != nil:
		return err
	case line != protocol.Hello:
		return fmt.Errorf("fleet's helper greeted with %q", line)
	}
	return nil
}

// Stream runs a command of the helper that holds no dialogue, and passes on its output until it ends.
// The helper's stdin carries nothing, and closes when ctx ends or the client has gone.
func Stream(ctx context.Context, host hostconn.Host, stdout, stderr io.Writer, args ...string) error {
	return withHelper(ctx, host, args, func(script sh.Script) error {
		script.Timeout = sh.NoTimeout
		script.WatchesStdin = true
		return host.Stream(ctx, script, stdout, stderr)
	})
}

// Expect begins the Start or Stream that is about to follow, for a command that changes nothing until it is asked to. It sends no helper.
func Expect(host hostconn.Host, args ...string) { host.StartAhead(helperScript(host, args)) }

func helperScript(host hostconn.Host, args []string) sh.Script {
	return host.Script(sh.Script{
		Name: "helper " + args[0],
		Text: foldersLibrary + findScript + hostdir.ExportDirs + `exec "$_helper" "$@"`,
		Vars: helperVars(host),
		Args: append([]string{protocol.Flag}, args...),
	})
}

// withHelper calls run with a script that becomes the helper, and again after an install if that was absent.
func withHelper(ctx context.Context, host hostconn.Host, args []string, run func(sh.Script) error) error {
	for installs := 0; ; installs++ {
		err := run(helperScript(host, args))
		if exit, ok := errors.AsType[*remote.ExitError](err); !ok || exit.Code != exitAbsent {
			return err
		}
		if installs == maxInstalls {
			return unfit(errors.New("fleet's helper is gone each time that it has been sent"), otherFolderHint)
		}
		if err := install(ctx, host); err != nil {
			return err
		}
		host.DropAhead() // those have found no helper either
	}
}

// Send passes a message to the helper. Send at most one after the greeting, and one after each reply.
// It fails only if message cannot be JSON: a helper that has ended shows in Receive.
func Send[T any](s *Session, message T) error {
	encoded, err := json.Marshal(message)
	if err != nil {
		return err
	}
	s.dialogue.Send(string(encoded))
	return nil
}

// Receive returns the helper's next reply, or io.EOF once the helper has ended well.
func Receive[T any](ctx context.Context, s *Session) (T, error) {
	var reply T
	line, err := s.dialogue.ReadLine(ctx)
	if err != nil {
		return reply, err
	}
	if err := json.Unmarshal([]byte(line), &reply); err != nil {
		return reply, fmt.Errorf("reading a reply of fleet's helper: %w", err)
	}
	return reply, nil
}

// Finish tells the helper that the client has no more to say, and waits for it to end.
func (s *Session) Finish(ctx context.Context) error { return s.dialogue.Finish(ctx) }

// Close tells the helper that the client has gone, and does not wait.
func (s *Session) Close() { s.dialogue.Close() }
