package remote

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"strings"

	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/remote/internal/transport"
)

// A shell is a session whose streams begin after a marker.
type shell struct {
	transport.Channel
	stdout, stderr *afterMarker
}

func (s shell) Read(p []byte) (int, error) { return s.stdout.Read(p) }
func (s shell) Stderr() io.Reader          { return s.stderr }

// newShell sends input without waiting. A write that fails shows as the script's end, with a better reason.
func newShell(channel transport.Channel, marker, input string) shell {
	go func() { _, _ = io.WriteString(channel, input) }()
	return shell{channel, newAfterMarker(channel, marker), newAfterMarker(channel.Stderr(), marker)}
}

// startShell sends s to a new session of the login's, and returns when s has begun or the session has ended.
func (c *Conn) startShell(ctx context.Context, s Script) (shell, error) {
	marker := newMarker()
	source, err := markedSource(s, marker)
	if err != nil {
		return shell{}, err
	}
	var started shell
	start := func(ctx context.Context) error {
		if ahead, ok := c.spares.takeAhead(ctx, s); ok {
			started = ahead
			c.spares.renewShell(c.transport)
			return started.awaitMarker(ctx)
		}
		channel, input, err := c.openShell(ctx, source, s.ForwardAgent)
		if err != nil {
			return err
		}
		started = newShell(channel, marker, input)
		return started.awaitMarker(ctx)
	}
	waitsFor := func() string {
		switch {
		case started.stderr == nil || !started.stderr.found.Load():
			return "the login shell"
		case folderOf(s) == defaultFolder:
			return "the home folder"
		}
		return "the home folder or " + folderOf(s)
	}
	if err := c.watchdog.watch(ctx, start, waitsFor); err != nil {
		return shell{}, err
	}
	c.watchdog.noteAnswer()
	return started, nil
}

// openShell returns a session, and the input that makes it run source.
func (c *Conn) openShell(ctx context.Context, source string, forwardAgent bool) (_ transport.Channel, input string, _ error) {
	// sshd forwards the agent only to a command that has yet to start, which rules out the spare.
	if !forwardAgent {
		if channel, input, ok := c.takeSpareShell(ctx, source); ok {
			c.spares.renewShell(c.transport)
			return channel, input, nil
		}
	}
	line := evalLine(source)
	channel, err := awaitSession(ctx, c, func() (transport.Channel, error) { return c.transport.Start(ctx, line, forwardAgent) })
	if err != nil {
		return nil, "", err
	}
	c.spares.renewShell(c.transport)
	return channel, source, nil
}

func (c *Conn) takeSpareShell(ctx context.Context, source string) (_ transport.Channel, input string, ok bool) {
	channel, ok := c.spares.shell.take(ctx)
	return channel, evalLine(source) + "\n" + source, ok
}

// startSudoShell returns when sudo has let a shell start, and s is on its way there.
func (c *Conn) startSudoShell(ctx context.Context, s Script) (shell, error) {
	marker := newMarker()
	source, err := markedSource(s, marker)
	if err != nil {
		return shell{}, err
	}
	channel, input, err := c.sudo.Start(ctx, s, source)
	if err != nil {
		return shell{}, explainLoss(err)
	}
	return newShell(channel, marker, input), nil
}

// awaitMarker returns nil also if the session has ended without one. It closes the session if ctx ends first.
func (s shell) awaitMarker(ctx context.Context) error {
	// Whoever reads the streams gets their errors.
	go func() { _ = s.stderr.skip() }()
	err := untilDone(ctx, func() { _ = s.stdout.skip() })
	if err != nil {
		s.abandon()
	}
	return err
}

// abandon closes the session without waiting, since the link may be dead.
func (s shell) abandon() {
	go func() { _ = s.Close() }()
}

// evalLine runs source from stdin. With no backslash, "!" or newline, it means the same to sh, fish and csh.
func evalLine(source string) string { return fmt.Sprintf(`eval "$(head -c %d)"`, len(source)) }

func newMarker() string { return "fleet-" + rand.Text() }

// markedSource returns s as sh that first prints marker on stderr, touches the
// folders that may hang, and prints marker on stdout. That write fails once the
// client has closed the session, so a host that wakes up late runs nothing.
func markedSource(s Script, marker string) (string, error) {
	folder := sh.Quote(folderOf(s))
	if !strings.HasPrefix(folderOf(s), "/") {
		folder = `"$HOME"/` + sh.Quote(strings.TrimPrefix(folderOf(s), "~/"))
	}
	// Opening a folder asks its NFS server, where a stat may be answered from the cache.
	touch := fmt.Sprintf(`true 2>/dev/null <"$HOME"; true 2>/dev/null <%s/.`, folder)
	// The braces make a script that arrives cut short a syntax error.
	source := fmt.Sprintf("{ printf '\\n%[1]s\\n' >&2; %[2]s; printf '\\n%[1]s\\n' || exit\n%[3]s}", marker, touch, s.Source())
	if strings.ContainsRune(source, 0) {
		return "", fmt.Errorf("%s: a value holds a NUL byte, which no shell can carry", s.Name)
	}
	return source, nil
}

// defaultFolder is where fleet keeps its files unless it is told otherwise.
const defaultFolder = "~/.fleet"

func folderOf(s Script) string { return cmp.Or(s.Folder, defaultFolder) }
