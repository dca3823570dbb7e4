package sudo

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/remote/internal/prompt"
	"github.com/fleet/fleet/remote/internal/syncx"
)

// Passwords asks for a login's password once, and only if a host wants it.
// One host tries it first; if that refuses it, no other gets it.
type Passwords struct {
	Given string       // "" if the user is to be asked
	User  *prompt.User // nil when there is nobody to ask

	byLogin  syncx.Map[string, password]
	refusals syncx.Map[string, syncx.FirstError] // by host
}

type password struct {
	mu       syncx.Mutex
	text     string
	proven   bool
	unusable error // why it is not to be sent or asked for
}

// Available reports whether there is a way to get a password.
func (p *Passwords) Available() bool { return p.Given != "" || p.User != nil }

// Authorize readies l, with a password if sudo wants one. try must run an empty script through l.
func (p *Passwords) Authorize(ctx context.Context, l *Launcher, try func() error) error {
	l.refusal = p.refusals.Get(l.Host)
	if err := try(); !errors.Is(err, errPasswordWanted) {
		return err
	}
	shared := p.byLogin.Get(l.Login)
	unlock, err := shared.mu.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if shared.text == "" && shared.unusable == nil {
		shared.text, shared.unusable = p.ask(ctx, l.Login)
	}
	if shared.unusable != nil {
		return shared.unusable
	}
	l.password = shared.text
	if shared.proven {
		unlock()
		return try()
	}
	err = try()
	shared.proven = err == nil
	if errors.Is(err, errPasswordRefused) {
		shared.unusable = hint.With(fmt.Errorf("the sudo password was not tried here, because %s refused it", l.Host),
			"run the command again; if %s has a password of its own, exclude it", l.Host)
	}
	return err
}

func (p *Passwords) ask(ctx context.Context, login string) (string, error) {
	if !p.Available() {
		return "", hint.With(errors.New("sudo wants a password, and there is no terminal to ask on"), "put it in FLEET_SUDO_PASSWORD")
	}
	text := p.Given
	if text == "" {
		typed, err := p.User.Secret(ctx, "sudo password for "+login+":")
		if err != nil {
			return "", err
		}
		text = typed
	}
	text = strings.TrimRight(text, "\r\n")
	// sudo would take a second line as a second try.
	if text == "" || strings.ContainsAny(text, "\r\n") {
		return "", hint.With(errors.New("sudo wants a password"), "run the command again, and give it on one line")
	}
	return text, nil
}
