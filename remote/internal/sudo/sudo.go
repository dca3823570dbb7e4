// Package sudo starts shells under sudo, and answers its prompt.
package sudo

import (
	"bufio"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/remote/internal/display"
	"github.com/fleet/fleet/remote/internal/syncx"
	"github.com/fleet/fleet/remote/internal/transport"
)

//go:embed sudo.sh
var launcherScript string

const maxEnvironment = 4 << 20

var (
	errPasswordWanted  = hint.With(errors.New("sudo now wants a password"), "run the command again")
	errPasswordRefused = hint.With(errors.New("sudo refused the password"),
		"run the command again; fleet makes no second try, which could lock the account")

	forbidden = regexp.MustCompile(`not in the sudoers|not allowed to|may not run|I'm afraid I can't`)
	// Any other failure is taken to be about the password, since sudo may speak another language.
	misconfigured = regexp.MustCompile(`there is no |must have a tty|setpriv:|no new privileges|setuid`)
)

// A Launcher starts each script of a connection under a sudo of its own, so that nothing depends on sudo's timestamp.
type Launcher struct {
	Host, Login string
	// Group is the id of one to add to the login's, or "" for root's shell.
	Group string
	// Forbidden is the error if the sudoers do not allow this.
	Forbidden error
	// StartShell runs a script as the login. The channel's output begins with the script's.
	StartShell func(context.Context, sh.Script) (transport.Channel, error)

	password string // "" if sudo wants none
	refusal  *syncx.FirstError
}

// A shell is a shell under sudo, whose streams have been read up to its start.
type shell struct {
	transport.Channel
	stdout, stderr *bufio.Reader
	environment    string // sh that brings back the login's
}

func (s *shell) Read(p []byte) (int, error) { return s.stdout.Read(p) }
func (s *shell) Stderr() io.Reader          { return s.stderr }

// Start returns a shell under sudo, and the input that makes it run source. Of s it uses all but the text and values.
func (l *Launcher) Start(ctx context.Context, s sh.Script, source string) (_ transport.Channel, input string, _ error) {
	if err := l.refusal.Get(); err != nil {
		return nil, "", err
	}
	prompt, ready := "fleet-"+rand.Text(), "fleet-"+rand.Text()
	vars := []sh.Var{
		{Name: "_name", Value: s.Name},
		{Name: "_prompt", Value: prompt},
		{Name: "_ready", Value: ready},
		{Name: "_group", Value: l.Group},
		sh.Flag("_may_ask", l.password != ""),
	}
	launcher := sh.Script{Name: s.Name, Text: launcherScript, Vars: vars, Folder: s.Folder, ForwardAgent: s.ForwardAgent}
	channel, err := l.StartShell(ctx, launcher)
	if err != nil {
		return nil, "", err
	}
	started := &shell{Channel: channel, stdout: bufio.NewReader(channel), stderr: bufio.NewReader(channel.Stderr())}
	answered := make(chan error, 1)
	go func() { answered <- l.answer(started, prompt, ready) }()
	select {
	case err = <-answered:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if errors.Is(err, errPasswordRefused) {
		l.refusal.Set(err)
	}
	if err != nil {
		go func() { _ = started.Close() }() // the link may be dead
		return nil, "", err
	}
	source = "command eval " + sh.Quote(started.environment) + " 2>/dev/null\n" + source
	return started, fmt.Sprintf("%d\n%s", len(source), source), nil
}

// answer sends nothing that sudo has not asked for, so sudo never takes a
// script for a password, and no script ever reads the password.
func (l *Launcher) answer(s *shell, prompt, ready string) error {
	environment := make(chan string, 1)
	go func() { environment <- readUpTo(s.stdout, ready) }()

	var stderr display.Tail
	sentPassword := false
	for {
		line, err := s.stderr.ReadSlice('\n')
		isPrompt := strings.HasSuffix(string(line), prompt+"\n")
		switch {
		case strings.HasSuffix(string(line), ready+"\n"):
			printed := <-environment
			if l.Group != "" {
				s.environment = printed
			}
			return nil
		case isPrompt && sentPassword:
			return errPasswordRefused
		case isPrompt:
			_, _ = io.WriteString(s, l.password+"\n") // a failure shows as the shell's end
			sentPassword = true
			continue
		}
		_, _ = stderr.Write(line)
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			break
		}
	}
	<-environment
	if _, err := s.Wait(); err != nil {
		return err
	}
	return l.explain(stderr.String(), sentPassword)
}

// readUpTo returns the lines before the one that ends in marker.
func readUpTo(r *bufio.Reader, marker string) string {
	var text strings.Builder
	for text.Len() < maxEnvironment {
		line, err := r.ReadSlice('\n')
		if strings.HasSuffix(string(line), marker+"\n") || err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			break
		}
		text.Write(line)
	}
	return text.String()
}

func (l *Launcher) explain(stderr string, sentPassword bool) error {
	switch {
	case forbidden.MatchString(stderr):
		return l.Forbidden
	case misconfigured.MatchString(stderr):
		return hint.With(errors.New(stderr),
			"check that 'ssh %s sudo -S true' works; fleet gives sudo no terminal, so requiretty must be off", l.Host)
	case sentPassword:
		return fmt.Errorf("%w\n%s", errPasswordRefused, stderr)
	case l.password == "":
		return errPasswordWanted
	}
	return hint.With(fmt.Errorf("sudo failed: %s", stderr), "check that 'ssh %s sudo -S true' works", l.Host)
}
