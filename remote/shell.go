package remote

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"strings"

	"github.com/fleet/fleet/internal/sh"
)

// A shell is a session whose streams begin after a marker.
type shell struct {
	channel        channel
	stdout, stderr *afterMarker
}

func newShell(c channel, marker string) shell {
	return shell{c, newAfterMarker(c, marker), newAfterMarker(c.stderr(), marker)}
}

// startShell sends s to a new session, and returns when s has begun or the session has ended.
func (c *Conn) startShell(ctx context.Context, s Script) (shell, error) {
	marker := newMarker()
	source, err := markedSource(s, marker)
	if err != nil {
		return shell{}, err
	}
	var started shell
	start := func(ctx context.Context) error {
		opened, err := c.transport.start(ctx, evalLine(source), s.ForwardAgent)
		if err != nil {
			return err
		}
		started = newShell(opened, marker)
		started.send(source)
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

// send does not wait. A write that fails shows as the script's end, with a better reason.
func (started shell) send(text string) {
	go func() { _, _ = io.WriteString(started.channel, text) }()
}

// awaitMarker closes the session if ctx ends first.
func (started shell) awaitMarker(ctx context.Context) error {
	begun := make(chan struct{})
	go func() { _ = started.stderr.skip() }() // whoever reads the streams gets their errors
	go func() {
		_ = started.stdout.skip()
		close(begun)
	}()
	select {
	case <-begun:
		return nil
	case <-ctx.Done():
		go func() { _ = started.channel.Close() }() // the link may be dead
		return context.Cause(ctx)
	}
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
