package remote

import (
	"bufio"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/sh"
)

//go:embed sudo.sh
var sudoScript string

const (
	sudoPatience   = 30 * time.Second
	maxEnvironment = 4 << 20
)

var (
	errPasswordWanted  = hint.With(errors.New("sudo now wants a password"), "run the command again")
	errPasswordRefused = hint.With(errors.New("sudo refused the password"), "run the command again; fleet makes no second try, which could lock the account")

	sudoForbids = regexp.MustCompile(`not in the sudoers|not allowed to|may not run|I'm afraid I can't`)
	// Any other failure is taken to be about the password, since sudo may speak another language.
	sudoHasOtherTrouble = regexp.MustCompile(`there is no |must have a tty|setpriv:|no new privileges|setuid`)
)

// An elevation starts each script of a connection under a sudo of its own, so
// that nothing depends on sudo's timestamp.
type elevation struct {
	sudo      *Sudo
	login     *Conn // the same connection without sudo
	loginName string
	toRoot    bool
	group     string // to add to the login's, unless toRoot
	password  string // "" if sudo wants none
}

// try runs an empty script.
func (e *elevation) try(ctx context.Context) error {
	c := &Conn{elevation: e}
	_, err := c.Run(ctx, Script{Name: "sudo", Text: ":", Timeout: sudoPatience})
	return err
}

// A sudoShell is a shell under sudo, whose streams have been read up to its start.
type sudoShell struct {
	channel
	stdout, diagnostics *bufio.Reader
	environment         string // sh that brings back the login's
}

func (s *sudoShell) Read(p []byte) (int, error) { return s.stdout.Read(p) }
func (s *sudoShell) stderr() io.Reader          { return s.diagnostics }

func (e *elevation) start(ctx context.Context, s Script, stderr io.Writer) (*process, error) {
	refusal := e.sudo.refusals.get(e.login.target)
	if err := refusal.get(); err != nil {
		return nil, err
	}
	marker, prompt, ready := newMarker(), newMarker(), newMarker()
	source, err := markedSource(s, marker)
	if err != nil {
		return nil, err
	}
	began := time.Now()
	launcher, err := e.login.startShell(ctx, Script{Name: s.Name, Text: sudoScript, Folder: s.Folder, ForwardAgent: s.ForwardAgent, Vars: []Var{
		{Name: "_name", Value: s.Name}, {Name: "_prompt", Value: prompt}, {Name: "_ready", Value: ready}, {Name: "_group", Value: e.group}, sh.Flag("_may_ask", e.password != ""),
	}})
	if err != nil {
		return nil, err
	}
	shell := &sudoShell{channel: launcher.channel, stdout: bufio.NewReader(launcher.stdout), diagnostics: bufio.NewReader(launcher.stderr)}
	greeted := make(chan error, 1)
	go func() { greeted <- e.greet(shell, prompt, ready) }()
	select {
	case err = <-greeted:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if errors.Is(err, errPasswordRefused) {
		refusal.set(err)
	}
	if err != nil {
		go func() { _ = shell.Close() }()
		return nil, err
	}
	source = "command eval " + sh.Quote(shell.environment) + " 2>/dev/null\n" + source
	elevated := newShell(shell, marker)
	elevated.send(fmt.Sprintf("%d\n%s", len(source), source))
	return e.login.follow(elevated, s.Name, began, stderr), nil
}

// greet answers sudo. Nothing is sent that sudo has not asked for, so it never
// takes a script for a password, and no script ever reads the password.
func (e *elevation) greet(shell *sudoShell, prompt, ready string) error {
	gotEnvironment := make(chan struct{})
	go func() {
		defer close(gotEnvironment)
		var environment strings.Builder
		for environment.Len() < maxEnvironment {
			line, err := shell.stdout.ReadSlice('\n')
			if strings.HasSuffix(string(line), ready+"\n") || err != nil && !errors.Is(err, bufio.ErrBufferFull) {
				break
			}
			environment.Write(line)
		}
		if !e.toRoot {
			shell.environment = environment.String()
		}
	}()

	var said tailBuffer
	for sent := false; ; {
		line, err := shell.diagnostics.ReadSlice('\n')
		switch text := string(line); {
		case strings.HasSuffix(text, ready+"\n"):
			<-gotEnvironment
			return nil
		case strings.HasSuffix(text, prompt+"\n") && sent:
			return errPasswordRefused
		case strings.HasSuffix(text, prompt+"\n"):
			_, _ = io.WriteString(shell, e.password+"\n")
			sent = true
			continue
		}
		if _, _ = said.Write(line); err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			<-gotEnvironment
			if _, err := shell.wait(); err != nil {
				return err
			}
			return e.explain(said.String(), sent)
		}
	}
}

func (e *elevation) explain(said string, sentPassword bool) error {
	switch {
	case sudoForbids.MatchString(said) && e.toRoot:
		return hint.With(fmt.Errorf("sudo does not let %s run a shell", e.loginName), "'sudo -l' on the host lists what it allows; put sudo in the command itself for those")
	case sudoForbids.MatchString(said):
		return hint.With(fmt.Errorf("sudo does not let %s run what fleet needs for Docker", e.loginName),
			"ask for the docker group, or for sudo on every command; a rule for docker alone helps only with NOPASSWD")
	case sudoHasOtherTrouble.MatchString(said):
		return hint.With(errors.New(said), "check that 'ssh %s sudo -S true' works; fleet gives sudo no terminal, so requiretty must be off", e.login.target.Name)
	case sentPassword:
		return fmt.Errorf("%w\n%s", errPasswordRefused, said)
	case e.password == "":
		return errPasswordWanted
	}
	return hint.With(fmt.Errorf("sudo failed: %s", said), "check that 'ssh %s sudo -S true' works", e.login.target.Name)
}
