package login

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
	"github.com/fleet/fleet/remote/internal/display"
	"github.com/fleet/fleet/remote/internal/prompt"
	"github.com/fleet/fleet/remote/internal/sshconfig"
	"github.com/fleet/fleet/remote/internal/syncx"
)

// An auth chooses, step by step, how one connection proves who the user is.
type auth struct {
	dialer  *Dialer
	route   *route
	wire    *wire
	failure *syncx.FirstError // why the login is over

	allowed []string // by the server, at this step
	passed  int      // steps that the server has accepted
	trying  string

	keyring   *keyring
	untried   []identity
	offered   []string
	obstacles []error // why what the server would take could not be used

	// fleet's own keys, to offer before the user's and after every other method
	ownFirst, ownLast           []identity
	triedOwnFirst, triedOwnLast bool

	password     *prompt.Attempt
	sentPassword bool // in the step under way
	sentOther    bool
	rounds       int
	// passwordPassed marks any further "Password:" as a second factor.
	passwordPassed bool
}

func (a *auth) next(ctx context.Context, state *ssh.ClientAuthContext) (ssh.AuthMethod, error) {
	if a.wire.broken.Load() {
		return nil, io.EOF
	}
	a.allowed = state.AllowedMethods
	a.concludeStep(len(state.PartialSuccessMethods) > a.passed)
	a.passed = len(state.PartialSuccessMethods)
	methods := a.route.Methods
	if a.needsOwnKey() {
		methods = []string{sshconfig.MethodKey}
	}
	for _, name := range methods {
		if a.failure.Get() == nil && slices.Contains(a.allowed, name) {
			if method := a.try(ctx, name); method != nil {
				return method, nil
			}
		}
	}
	if slices.Contains(a.allowed, sshconfig.MethodKey) {
		if method := a.offer(ctx, &a.ownLast); method != nil {
			a.triedOwnLast = true
			return method, nil
		}
	}
	a.failure.Set(a.refused())
	return nil, a.failure.Get()
}

// needsOwnKey reports whether nothing but the chosen key may pass this step.
func (a *auth) needsOwnKey() bool { return a.route.choice.Only != nil && a.passed == 0 }

// try returns the next attempt by one method, or nil if there is none.
func (a *auth) try(ctx context.Context, name string) ssh.AuthMethod {
	switch name {
	case sshconfig.MethodKerberos:
		if a.dialer.hasTicket() {
			a.handOver(&needsSSHError{reason: "Kerberos"})
		}
	case sshconfig.MethodHostBased:
		a.handOver(&needsSSHError{reason: "host-based login"})
	case sshconfig.MethodKey:
		return a.tryKey(ctx)
	case sshconfig.MethodInteractive:
		// A later step may need no answer, such as a push to a phone.
		unattended := a.passed > 0 && !a.route.BatchMode
		if (a.dialer.canAsk(a.route) || unattended) && a.rounds < a.route.PasswordPrompts+a.passwords().Reused() {
			a.rounds++
			a.trying = sshconfig.MethodInteractive
			return ssh.KeyboardInteractive(func(title, instruction string, questions []string, echoes []bool) ([]string, error) {
				answers, err := a.answer(ctx, strings.TrimSpace(title+"\n"+instruction), questions, echoes)
				a.giveUpOn(err)
				return answers, err
			})
		}
	case sshconfig.MethodPassword:
		if a.dialer.canAsk(a.route) {
			password, err := a.passwords().Next(ctx, fmt.Sprintf("Password of %s@%s:", a.route.User, a.route.host))
			a.giveUpOn(err)
			if err == nil {
				a.trying = "a password"
				a.sentPassword = true
				return ssh.Password(password)
			}
		}
	}
	return nil
}

func (a *auth) tryKey(ctx context.Context) ssh.AuthMethod {
	if a.keyring == nil {
		a.keyring = a.dialer.openKeyring(ctx, a.route)
		a.sortKeys()
	}
	method := a.offer(ctx, &a.ownFirst)
	if method != nil || a.needsOwnKey() {
		a.triedOwnFirst = true
		return method
	}
	if a.route.PKCS11 && a.handOver(&needsSSHError{reason: "PKCS11Provider", securityKey: true}) {
		return nil
	}
	return a.offer(ctx, &a.untried)
}

// offer takes the next key that can be used off a list.
func (a *auth) offer(ctx context.Context, list *[]identity) ssh.AuthMethod {
	for len(*list) > 0 && a.failure.Get() == nil {
		key := (*list)[0]
		*list = (*list)[1:]
		signer, err := key.signer(ctx, a.keyFailed)
		if err != nil {
			a.keyFailed(err)
			continue
		}
		a.trying = key.name
		a.offered = append(a.offered, key.name)
		// One key a step, since a key that fails to sign would end its step.
		return ssh.PublicKeys(signer)
	}
	return nil
}

func (a *auth) keyFailed(err error) {
	if reason, ok := errors.AsType[*needsSSHError](err); ok {
		a.handOver(reason)
		return
	}
	a.dialer.logf(a.route, "%v", err)
	a.obstacles = append(a.obstacles, err)
}

// handOver leaves the login to the ssh program, or else to the other methods.
func (a *auth) handOver(why *needsSSHError) (possible bool) {
	if err := a.dialer.cannotHandOver(why); err != nil {
		a.obstacles = append(a.obstacles, err)
		return false
	}
	a.failure.Set(why)
	return true
}

func (a *auth) passwords() *prompt.Attempt {
	if a.password == nil {
		a.password = a.dialer.user.NewAttempt(prompt.SecretName{Login: a.route.User}, a.route.PasswordPrompts)
	}
	return a.password
}

func (a *auth) answer(ctx context.Context, heading string, questions []string, echoes []bool) ([]string, error) {
	answers := make([]string, len(questions))
	if len(questions) == 0 && heading != "" {
		a.dialer.warn("%s says: %s", a.route.host, display.LastLines(heading))
	}
	for i, question := range questions {
		if !a.dialer.canAsk(a.route) {
			return nil, prompt.ErrNoPassword
		}
		// Naming the host keeps its question from passing for a local one.
		shown := fmt.Sprintf("(%s@%s) %s", a.route.User, a.route.host, strings.TrimSpace(heading+"\n"+question))
		heading = ""
		var err error
		switch {
		case echoes[i]:
			answers[i], err = a.dialer.user.Line(ctx, shown)
			a.sentOther = true
		case prompt.IsReusable(question) && !a.sentPassword && !a.passwordPassed:
			answers[i], err = a.passwords().Next(ctx, shown)
			a.sentPassword = err == nil
		default:
			answers[i], err = a.dialer.user.Secret(ctx, shown)
			a.sentOther = true
		}
		if err != nil {
			return nil, err
		}
	}
	return answers, nil
}

func (a *auth) concludeStep(accepted bool) {
	switch {
	case accepted && a.sentPassword:
		a.passwordPassed = true
		a.password.Accept()
	case accepted:
	case a.sentPassword && !a.sentOther:
		a.password.Reject()
	case !a.sentOther && a.trying == sshconfig.MethodInteractive:
		a.rounds = math.MaxInt // The server refused without asking anything.
	}
	a.sentPassword, a.sentOther = false, false
}

func (a *auth) giveUpOn(err error) {
	if errors.Is(err, prompt.ErrNoPassword) {
		a.failure.Set(a.refused())
	} else if err != nil {
		a.failure.Set(hint.With(refusedError{fmt.Errorf("the login needs an answer, and asking failed: %w", err)}, "%s", a.keyHint()))
	}
}

func (a *auth) finish(accepted bool) {
	a.concludeStep(accepted)
	if a.password != nil {
		a.password.Release()
	}
	if a.keyring != nil {
		a.keyring.close()
	}
}

func (a *auth) refused() error {
	if len(a.obstacles) > 0 {
		return refusedError{fmt.Errorf("cannot log in as %s: %w", a.route.User, a.obstacles[0])}
	}
	tried := slices.Clone(a.offered)
	if a.password != nil && a.password.HasSent() {
		tried = append(tried, "a password")
	}
	detail := "it takes " + display.Printable(strings.Join(a.allowed, ", "))
	if a.passed > 0 {
		detail = "the first step passed, and the next takes " + display.Printable(strings.Join(a.allowed, ", "))
	} else if len(tried) > 0 {
		detail += "; tried " + strings.Join(tried, ", ")
	} else if a.keyring != nil {
		detail += "; found no key to try"
	}
	return hint.With(refusedError{fmt.Errorf("the login as %s was refused (%s)", a.route.User, detail)}, "%s", a.nextStep())
}

func (a *auth) nextStep() string {
	takesTyping := slices.Contains(a.allowed, sshconfig.MethodPassword) || slices.Contains(a.allowed, sshconfig.MethodInteractive)
	switch {
	case a.passed > 0 && takesTyping && !a.dialer.canAsk(a.route):
		return "run fleet on a terminal without BatchMode, or log in first with a ControlMaster, which fleet then uses"
	case takesTyping && !a.dialer.canAsk(a.route):
		return a.keyHint() + "; a password needs a terminal, and BatchMode off"
	case slices.Contains(a.allowed, sshconfig.MethodKerberos) && slices.Contains(a.route.Methods, sshconfig.MethodKerberos):
		return "get a Kerberos ticket with kinit, or " + a.keyHint()
	}
	return a.keyHint()
}

func (a *auth) keyHint() string {
	return "name the right login with -l or the right key with -i, until this works: " + a.dialer.sshCommand(a.route)
}

func (a *auth) tooManyFailures() error {
	if a.triedOwnFirst && !a.triedOwnLast && a.passed == 0 && a.route.choice.usual() {
		return ownKeyWastedError{a.refused()}
	}
	if len(a.offered) < 2 || a.triedOwnLast {
		return a.refused()
	}
	return hint.With(refusedError{fmt.Errorf("the login as %s was refused after too many tries (%d keys)", a.route.User, len(a.offered))},
		"name the right key with -i, or with IdentityFile and 'IdentitiesOnly yes' in your ssh config")
}
