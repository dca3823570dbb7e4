package prompt

import (
	"context"
	"errors"
	"regexp"
	"slices"

	"github.com/fleet/fleet/remote/internal/syncx"
)

// maxReused keeps reuse below the three failures at which hosts lock an account.
const maxReused = 2

// ErrNoPassword says that the user gave none, or has been asked often enough.
var ErrNoPassword = errors.New("no password is left to try")

var ordinaryPassword = regexp.MustCompile(`(?i)^(\(\S+\) )?(\S+'s |ldap |unix |enter (your )?)?password( for \S+)?:\s*$`)

// IsReusable reports whether question asks for the ordinary password, and not for a one-time code or a new password.
func IsReusable(question string) bool { return ordinaryPassword.MatchString(question) }

// A SecretName says whose password a secret is, or which question it answers.
type SecretName struct{ Login, Question string }

// A secret is a password that several logins need. One login at a time tries a
// newly typed one, so that a typing mistake reaches one host and not all.
type secret struct {
	mu       syncx.Mutex
	proven   []string // the newest first
	declined bool
}

// An Attempt is one login's tries of a secret.
type Attempt struct {
	user          *User
	name          SecretName
	promptsLeft   int
	reused        int
	sent, refused []string
	unlock        func() // set while this login holds the secret's lock
}

// NewAttempt allows so many prompts. Next must not be called if u is nil.
func (u *User) NewAttempt(name SecretName, prompts int) *Attempt {
	return &Attempt{user: u, name: name, promptsLeft: prompts}
}

// Reused returns how many passwords of other logins were tried.
func (a *Attempt) Reused() int { return a.reused }

// HasSent reports whether any password was tried.
func (a *Attempt) HasSent() bool { return len(a.sent) > 0 }

// Next returns a password to send, or ErrNoPassword.
func (a *Attempt) Next(ctx context.Context, question string) (string, error) {
	shared := a.user.secrets.Get(a.name)
	if a.unlock == nil {
		unlock, err := shared.mu.Lock(ctx)
		if err != nil {
			return "", err
		}
		a.unlock = unlock
	}
	for _, password := range shared.proven {
		if a.reused < maxReused && !slices.Contains(a.sent, password) {
			a.reused++
			a.sent = append(a.sent, password)
			a.Release()
			return password, nil
		}
	}
	if shared.declined || a.promptsLeft <= 0 {
		return "", ErrNoPassword
	}
	if a.HasSent() {
		question = "That was refused.\n" + question
	}
	a.promptsLeft--
	password, err := a.user.Secret(ctx, question)
	shared.declined = password == "" && ctx.Err() == nil
	if err != nil {
		return "", err
	}
	if password == "" || slices.Contains(a.refused, password) {
		return "", ErrNoPassword
	}
	a.sent = append(a.sent, password)
	return password, nil
}

// Reject notes that the last password, and nothing else, was wrong.
func (a *Attempt) Reject() {
	if a.HasSent() {
		a.refused = append(a.refused, a.sent[len(a.sent)-1])
	}
}

// Accept lets other logins use the last password.
func (a *Attempt) Accept() {
	defer a.Release()
	if a.unlock == nil || !a.HasSent() {
		return
	}
	shared, password := a.user.secrets.Get(a.name), a.sent[len(a.sent)-1]
	if !slices.Contains(shared.proven, password) {
		shared.proven = slices.Insert(shared.proven, 0, password)
	}
}

// Release lets other logins ask.
func (a *Attempt) Release() {
	if a.unlock != nil {
		a.unlock()
		a.unlock = nil
	}
}
