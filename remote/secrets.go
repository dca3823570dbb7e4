package remote

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
)

// A prompter puts one question at a time, with the asking dial's clock stopped.
type prompter struct {
	to   Prompter
	turn turnstile
	open atomic.Bool // a question is waiting for its answer
}

// IsAsking reports whether a question to the user is open.
func (d *Dialer) IsAsking() bool { return d.user != nil && d.user.open.Load() }

func takeTurn[T string | bool](ctx context.Context, p *prompter, ask func(context.Context, string) (T, error), question string) (answer T, err error) {
	defer pauseClock(ctx)()
	leave, err := p.turn.enterAlone(ctx)
	if err != nil {
		return answer, err
	}
	defer leave()
	p.open.Store(true)
	defer p.open.Store(false)
	return ask(ctx, strings.TrimSpace(printable(question)))
}

func (p *prompter) secret(ctx context.Context, question string) (string, error) {
	return takeTurn(ctx, p, p.to.Secret, question)
}

func (p *prompter) line(ctx context.Context, question string) (string, error) {
	return takeTurn(ctx, p, p.to.Line, question)
}

func (p *prompter) confirm(ctx context.Context, question string) (bool, error) {
	return takeTurn(ctx, p, p.to.Confirm, question)
}

// lastingPassword matches the whole of a question for the ordinary password.
// Anything else may be a one-time code, or a new password, and is never reused.
var lastingPassword = regexp.MustCompile(`(?i)^(\(\S+\) )?(\S+'s |ldap |unix |enter (your )?)?password( for \S+)?:\s*$`)

// A secretName says whose password a secret is, or which question it answers.
type secretName struct{ user, question string }

// A secret is a password that several logins need. One login at a time tries a
// newly typed one, so that a typing mistake reaches one host and not all.
type secret struct {
	turn     turnstile
	proven   []string // the newest first
	declined bool
}

// maxReused keeps reuse below the three failures at which hosts lock an account.
const maxReused = 2

var errNoSecret = errors.New("no password is left to try")

// A secretUse is one login's tries of a secret.
type secretUse struct {
	*secret
	user          *prompter
	prompts       int // how many more times the user may be asked
	reused        int
	sent, refused []string
	leave         func() // set while this login has the turn
}

// next returns a password to send, or errNoSecret.
func (u *secretUse) next(ctx context.Context, question string) (string, error) {
	if u.leave == nil {
		leave, err := u.turn.enterAlone(ctx)
		if err != nil {
			return "", err
		}
		u.leave = leave
	}
	for _, password := range u.proven {
		if u.reused < maxReused && !slices.Contains(u.sent, password) {
			u.reused++
			u.sent = append(u.sent, password)
			u.release()
			return password, nil
		}
	}
	if u.declined || u.prompts <= 0 {
		return "", errNoSecret
	}
	if len(u.sent) > 0 {
		question = "That was refused.\n" + question
	}
	u.prompts--
	password, err := u.user.secret(ctx, question)
	if u.declined = password == "" && ctx.Err() == nil; err != nil {
		return "", err
	}
	if password == "" || slices.Contains(u.refused, password) {
		return "", errNoSecret
	}
	u.sent = append(u.sent, password)
	return password, nil
}

// reject notes that the last password, and nothing else, was wrong.
func (u *secretUse) reject() {
	if len(u.sent) > 0 {
		u.refused = append(u.refused, u.sent[len(u.sent)-1])
	}
}

// accept lets other logins use the last password.
func (u *secretUse) accept() {
	if u.leave != nil && len(u.sent) > 0 && !slices.Contains(u.proven, u.sent[len(u.sent)-1]) {
		u.proven = slices.Insert(u.proven, 0, u.sent[len(u.sent)-1])
	}
	u.release()
}

func (u *secretUse) release() {
	if u.leave != nil {
		u.leave()
		u.leave = nil
	}
}
