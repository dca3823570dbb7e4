// Package prompt asks the user one question at a time, and lets logins share a password.
package prompt

import (
	"context"
	"strings"
	"sync/atomic"

	"github.com/fleet/fleet/remote/internal/display"
	"github.com/fleet/fleet/remote/internal/syncx"
)

// A Terminal is a remote.Prompter.
type Terminal interface {
	Secret(ctx context.Context, question string) (string, error)
	Line(ctx context.Context, question string) (string, error)
	Confirm(ctx context.Context, question string) (bool, error)
}

// A User answers questions. The time that this takes does not count towards a dial's time-out.
type User struct {
	terminal Terminal
	mu       syncx.Mutex
	asking   atomic.Bool
	secrets  syncx.Map[SecretName, secret]
}

// NewUser returns nil for a nil terminal.
func NewUser(terminal Terminal) *User {
	if terminal == nil {
		return nil
	}
	return &User{terminal: terminal}
}

// IsAsking reports whether a question is waiting for its answer.
func (u *User) IsAsking() bool { return u != nil && u.asking.Load() }

// Secret reads a line without showing it.
func (u *User) Secret(ctx context.Context, question string) (string, error) {
	return ask(ctx, u, u.terminal.Secret, question)
}

// Line reads a line that may be shown.
func (u *User) Line(ctx context.Context, question string) (string, error) {
	return ask(ctx, u, u.terminal.Line, question)
}

// Confirm reads a yes or a no.
func (u *User) Confirm(ctx context.Context, question string) (bool, error) {
	return ask(ctx, u, u.terminal.Confirm, question)
}

func ask[T string | bool](ctx context.Context, u *User, read func(context.Context, string) (T, error), question string) (T, error) {
	defer syncx.PauseTimeout(ctx)()
	unlock, err := u.mu.Lock(ctx)
	if err != nil {
		var none T
		return none, err
	}
	defer unlock()
	u.asking.Store(true)
	defer u.asking.Store(false)
	return read(ctx, strings.TrimSpace(display.Printable(question)))
}
