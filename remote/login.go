package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/fleet/fleet/internal/hint"
)

const (
	methodKerberos    = "gssapi-with-mic"
	methodHostBased   = "hostbased"
	methodKey         = "publickey"
	methodInteractive = "keyboard-interactive"
	methodPassword    = "password"
)

// A login chooses, step by step, how one connection proves who the user is.
type login struct {
	dialer  *Dialer
	route   *route
	wire    *wire
	verdict *firstError

	allowed []string // by the server, at this step
	passed  int      // steps that the server has accepted
	trying  string

	keyring   *keyring
	untried   []identity
	offered   []string
	obstacles []error // why what the server would take could not be used

	// fleet's own keys, to offer before the user's and after every other method
	ownFirst, ownLast           []identity
	spentOwnFirst, spentOwnLast bool

	password     *secretUse
	sentPassword bool // in the step under way
	sentOther    bool
	rounds       int
	// passwordPassed marks any further "Password:" as a second factor.
	passwordPassed bool
}

func (l *login) next(ctx context.Context, state *ssh.ClientAuthContext) (ssh.AuthMethod, error) {
	if l.wire.broken.Load() {
		return nil, io.EOF
	}
	l.allowed = state.AllowedMethods
	l.concludeStep(len(state.PartialSuccessMethods) > l.passed)
	l.passed = len(state.PartialSuccessMethods)
	methods := l.route.methods
	if l.needsOwnKey() {
		methods = []string{methodKey}
	}
	for _, name := range methods {
		if l.verdict.get() == nil && slices.Contains(l.allowed, name) {
			if method := l.try(ctx, name); method != nil {
				return method, nil
			}
		}
	}
	if slices.Contains(l.allowed, methodKey) {
		if method := l.offer(ctx, &l.ownLast); method != nil {
			l.spentOwnLast = true
			return method, nil
		}
	}
	l.verdict.set(l.refused())
	return nil, l.verdict.get()
}

// needsOwnKey reports whether nothing but the chosen key may pass this step.
func (l *login) needsOwnKey() bool { return l.route.choice.only != nil && l.passed == 0 }

// try returns the next attempt by one method, or nil if there is none.
func (l *login) try(ctx context.Context, name string) ssh.AuthMethod {
	switch name {
	case methodKerberos:
		if l.dialer.hasTicket() {
			l.handOver(&handOver{reason: "Kerberos"})
		}
	case methodHostBased:
		l.handOver(&handOver{reason: "host-based login"})
	case methodKey:
		return l.tryKey(ctx)
	case methodInteractive:
		// A later step may need no answer, such as a push to a phone.
		unattended := l.passed > 0 && !l.route.batchMode
		if (l.dialer.canAsk(l.route) || unattended) && l.rounds < l.route.passwordPrompts+l.passwords().reused {
			l.rounds++
			l.trying = methodInteractive
			return ssh.KeyboardInteractive(func(title, instruction string, questions []string, echoes []bool) ([]string, error) {
				answers, err := l.answer(ctx, strings.TrimSpace(title+"\n"+instruction), questions, echoes)
				l.giveUpOn(err)
				return answers, err
			})
		}
	case methodPassword:
		if l.dialer.canAsk(l.route) {
			password, err := l.passwords().next(ctx, fmt.Sprintf("Password of %s@%s:", l.route.user, l.route.host))
			if l.giveUpOn(err); err == nil {
				l.trying, l.sentPassword = "a password", true
				return ssh.Password(password)
			}
		}
	}
	return nil
}

func (l *login) tryKey(ctx context.Context) ssh.AuthMethod {
	if l.keyring == nil {
		l.keyring = l.dialer.openKeyring(ctx, l.route)
		l.sortKeys()
	}
	if method := l.offer(ctx, &l.ownFirst); method != nil || l.needsOwnKey() {
		l.spentOwnFirst = true
		return method
	}
	if l.route.pkcs11 && l.handOver(&handOver{reason: "PKCS11Provider", securityKey: true}) {
		return nil
	}
	return l.offer(ctx, &l.untried)
}

// offer takes the next key that can be used off a list.
func (l *login) offer(ctx context.Context, list *[]identity) ssh.AuthMethod {
	for len(*list) > 0 && l.verdict.get() == nil {
		key := (*list)[0]
		*list = (*list)[1:]
		signer, err := key.signer(ctx, l.keyFailed)
		if err != nil {
			l.keyFailed(err)
			continue
		}
		l.trying, l.offered = key.name, append(l.offered, key.name)
		// One key a step, since a key that fails to sign would end its step.
		return ssh.PublicKeys(signer)
	}
	return nil
}

func (l *login) keyFailed(err error) {
	if reason, ok := errors.AsType[*handOver](err); ok {
		l.handOver(reason)
		return
	}
	l.dialer.logf(l.route, "%v", err)
	l.obstacles = append(l.obstacles, err)
}

// handOver leaves the login to the ssh program, or else to the other methods.
func (l *login) handOver(why *handOver) (possible bool) {
	if err := l.dialer.cannotHandOver(why); err != nil {
		l.obstacles = append(l.obstacles, err)
		return false
	}
	l.verdict.set(why)
	return true
}

func (l *login) passwords() *secretUse {
	if l.password == nil {
		l.password = &secretUse{secret: l.dialer.secrets.get(secretName{user: l.route.user}), user: l.dialer.user, prompts: l.route.passwordPrompts}
	}
	return l.password
}

func (l *login) answer(ctx context.Context, heading string, questions []string, echoes []bool) ([]string, error) {
	answers := make([]string, len(questions))
	if len(questions) == 0 && heading != "" {
		l.dialer.warn("%s says: %s", l.route.host, lastLines(heading))
	}
	for i, question := range questions {
		if !l.dialer.canAsk(l.route) {
			return nil, errNoSecret
		}
		// Naming the host keeps its question from passing for a local one.
		shown := fmt.Sprintf("(%s@%s) %s", l.route.user, l.route.host, strings.TrimSpace(heading+"\n"+question))
		heading = ""
		var err error
		switch {
		case echoes[i]:
			answers[i], err = l.dialer.user.line(ctx, shown)
			l.sentOther = true
		case lastingPassword.MatchString(question) && !l.sentPassword && !l.passwordPassed:
			answers[i], err = l.passwords().next(ctx, shown)
			l.sentPassword = err == nil
		default:
			answers[i], err = l.dialer.user.secret(ctx, shown)
			l.sentOther = true
		}
		if err != nil {
			return nil, err
		}
	}
	return answers, nil
}

func (l *login) concludeStep(accepted bool) {
	switch {
	case accepted && l.sentPassword:
		l.passwordPassed = true
		l.password.accept()
	case accepted:
	case l.sentPassword && !l.sentOther:
		l.password.reject()
	case !l.sentOther && l.trying == methodInteractive:
		l.rounds = math.MaxInt // The server refused without asking anything.
	}
	l.sentPassword, l.sentOther = false, false
}

func (l *login) giveUpOn(err error) {
	if errors.Is(err, errNoSecret) {
		l.verdict.set(l.refused())
	} else if err != nil {
		l.verdict.set(hint.With(refusal{fmt.Errorf("the login needs an answer, and asking failed: %w", err)}, "%s", l.keyHint()))
	}
}

func (l *login) finish(accepted bool) {
	l.concludeStep(accepted)
	if l.password != nil {
		l.password.release()
	}
	if l.keyring != nil {
		l.keyring.close()
	}
}

func (l *login) refused() error {
	if len(l.obstacles) > 0 {
		return refusal{fmt.Errorf("cannot log in as %s: %w", l.route.user, l.obstacles[0])}
	}
	tried := slices.Clone(l.offered)
	if l.password != nil && len(l.password.sent) > 0 {
		tried = append(tried, "a password")
	}
	detail := "it takes " + printable(strings.Join(l.allowed, ", "))
	if l.passed > 0 {
		detail = "the first step passed, and the next takes " + printable(strings.Join(l.allowed, ", "))
	} else if len(tried) > 0 {
		detail += "; tried " + strings.Join(tried, ", ")
	} else if l.keyring != nil {
		detail += "; found no key to try"
	}
	return hint.With(refusal{fmt.Errorf("the login as %s was refused (%s)", l.route.user, detail)}, "%s", l.nextStep())
}

func (l *login) nextStep() string {
	takesTyping := slices.Contains(l.allowed, methodPassword) || slices.Contains(l.allowed, methodInteractive)
	switch {
	case l.passed > 0 && takesTyping && !l.dialer.canAsk(l.route):
		return "run fleet on a terminal without BatchMode, or log in first with a ControlMaster, which fleet then uses"
	case takesTyping && !l.dialer.canAsk(l.route):
		return l.keyHint() + "; a password needs a terminal, and BatchMode off"
	case slices.Contains(l.allowed, methodKerberos) && slices.Contains(l.route.methods, methodKerberos):
		return "get a Kerberos ticket with kinit, or " + l.keyHint()
	}
	return l.keyHint()
}

func (l *login) keyHint() string {
	return "name the right login with -l or the right key with -i, until this works: " + l.dialer.sshCommand(l.route)
}

func (l *login) tooManyFailures() error {
	if l.spentOwnFirst && !l.spentOwnLast && l.passed == 0 && l.route.choice.usual() {
		return crowdedOut{l.refused()}
	}
	if len(l.offered) < 2 || l.spentOwnLast {
		return l.refused()
	}
	return hint.With(refusal{fmt.Errorf("the login as %s was refused after too many tries (%d keys)", l.route.user, len(l.offered))},
		"name the right key with -i, or with IdentityFile and 'IdentitiesOnly yes' in your ssh config")
}
