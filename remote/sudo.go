package remote

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/remote/internal/sudo"
	"github.com/fleet/fleet/remote/internal/transport"
)

const sudoTimeout = 30 * time.Second

// ErrSudoForbidden says that the host's sudoers do not allow WithGroup.
var ErrSudoForbidden = errors.New("sudo does not let the login take another group")

// A Sudo makes connections whose scripts run through sudo. Closing one closes the connection
// that it was made from. It asks for a login's password once, and only if a host wants it.
// One host tries it first; if that refuses it, no other gets it. A Sudo is safe for concurrent use.
type Sudo struct{ passwords sudo.Passwords }

// Sudo returns a Sudo for the Dialer's connections. With a password of "", the Prompter is asked.
func (d *Dialer) Sudo(password string) *Sudo {
	return &Sudo{passwords: sudo.Passwords{Given: password, User: d.user}}
}

// HasPassword reports whether s has a password, or can ask for one.
func (s *Sudo) HasPassword() bool { return s.passwords.Available() }

// AsRoot returns c with its scripts, commands and files those of root.
func (s *Sudo) AsRoot(ctx context.Context, c *Conn) (*Conn, error) { return s.elevate(ctx, c, "") }

// WithGroup returns c with one more group, given by its number. Scripts still run as
// the login, in its environment, and what they leave running keeps the group.
func (s *Sudo) WithGroup(ctx context.Context, c *Conn, group string) (*Conn, error) {
	if group == "" {
		return nil, errors.New("no group was named")
	}
	return s.elevate(ctx, c, group)
}

// elevate makes a connection of root's if group is "".
func (s *Sudo) elevate(ctx context.Context, c *Conn, group string) (*Conn, error) {
	output, err := c.Run(ctx, Script{Name: "sudo", Text: "id -u; id -un; :"})
	if err != nil {
		return nil, err
	}
	uid, login, _ := strings.Cut(strings.TrimSpace(string(output)), "\n")
	if uid == "0" {
		return c, nil
	}
	launcher := &sudo.Launcher{Host: c.target.Name, Login: login, Group: group, Forbidden: ErrSudoForbidden}
	if group == "" {
		launcher.Forbidden = hint.With(fmt.Errorf("sudo does not let %s run a shell", login),
			"'sudo -l' on the host lists what it allows; put sudo in the command itself for those")
	}
	launcher.StartShell = func(ctx context.Context, s Script) (transport.Channel, error) { return c.startShell(ctx, s) }
	elevated := &Conn{link: c.link, login: c, sudo: launcher}
	err = s.passwords.Authorize(ctx, launcher, func() error {
		_, err := elevated.Run(ctx, Script{Name: "sudo", Text: ":", Timeout: sudoTimeout})
		return err
	})
	if err != nil {
		return nil, err
	}
	return elevated, nil
}

// WithPath returns c with dir at the front of its scripts' PATH.
func (c *Conn) WithPath(dir string) *Conn {
	return &Conn{link: c.link, login: c.AsLogin(), sudo: c.sudo, preamble: "PATH=" + sh.Quote(dir) + ":$PATH\n"}
}

// AsLogin returns c as it was dialled.
func (c *Conn) AsLogin() *Conn {
	if c.login != nil {
		return c.login
	}
	return c
}

// ForFiles returns c if it is root's, and else AsLogin: work on files needs no other group, and sudo is slow.
func (c *Conn) ForFiles() *Conn {
	if c.isRoot() {
		return c
	}
	return c.AsLogin()
}

func (c *Conn) isRoot() bool { return c.sudo != nil && c.sudo.Group == "" }
