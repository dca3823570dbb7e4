package remote

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/fleet/fleet/keys"
	"github.com/fleet/fleet/remote/internal/kept"
	"github.com/fleet/fleet/remote/internal/login"
	"github.com/fleet/fleet/remote/internal/prompt"
	"github.com/fleet/fleet/remote/internal/sshconfig"
	"github.com/fleet/fleet/remote/internal/syncx"
	"github.com/fleet/fleet/remote/internal/transport"
)

const defaultDialTimeout = 10 * time.Second

// Options apply to every connection of a Dialer. The zero value connects as
// ssh would with no terminal.
type Options struct {
	ConfigFile    string   // ssh's -F
	User          string   // ssh's -l; a Target's own User wins over it
	DefaultUser   string   // used when the Target, User and the ssh configuration name no login
	IdentityFiles []string // ssh's -i
	Jump          string   // ssh's -J
	AcceptNew     bool     // record unknown host keys without asking
	// KeepAgent says that no Script will forward the agent. Where the ssh program
	// logs in, a host could otherwise reach the agent without being offered it.
	KeepAgent bool
	// KeepFor is how long a login stays open after its last use, for later programs. It needs KeepAgent and InitKeeper.
	KeepFor time.Duration
	// Timeout bounds one Dial, and then the wait for the host's first answer; 0 means
	// 10 seconds. Time spent waiting for the user, or for a turn behind other dials, does not count.
	Timeout  time.Duration
	Prompter Prompter                         // nil when there is nobody to ask
	Warn     func(message string)             // may be nil; gets each message once
	Logf     func(format string, args ...any) // may be nil; never gets a secret
}

// A Prompter asks the user. A Dialer makes one call at a time, and each must
// return when its context ends. A question may have several lines, and ends
// with neither a space nor a list of the answers.
type Prompter interface {
	// Secret reads a line without showing it.
	Secret(ctx context.Context, question string) (string, error)
	// Line reads a line that may be shown.
	Line(ctx context.Context, question string) (string, error)
	// Confirm reads a yes or a no.
	Confirm(ctx context.Context, question string) (bool, error)
}

// A Dialer connects to hosts as ssh would, and lets the connections share jump
// hosts, keys and the user's answers. It is safe for concurrent use.
type Dialer struct {
	options  Options
	config   *sshconfig.Resolver
	user     *prompt.User // nil when there is nobody to ask
	login    *login.Dialer
	kept     *kept.Dialer // nil unless logins are kept
	warnings syncx.Map[string, sync.Once]
}

// NewDialer returns a Dialer, which must be closed after its connections.
func NewDialer(options Options) *Dialer {
	options.Timeout = cmp.Or(options.Timeout, defaultDialTimeout)
	if options.Logf == nil {
		options.Logf = func(string, ...any) {}
	}
	d := &Dialer{options: options, user: prompt.NewUser(options.Prompter)}
	d.config = sshconfig.NewResolver(sshconfig.Options{
		ConfigFile: options.ConfigFile, DefaultUser: options.DefaultUser, IdentityFiles: options.IdentityFiles, Warn: d.warn,
	})
	d.login = login.NewDialer(d.config, d.user, login.Options{
		AcceptNew: options.AcceptNew, KeepAgent: options.KeepAgent, Timeout: options.Timeout, Warn: d.warn, Logf: options.Logf,
	})
	if options.KeepFor > 0 && options.KeepAgent {
		d.kept = kept.NewDialer(kept.Command{Login: d.login, User: d.user, Warn: d.warn, Logf: options.Logf, Options: kept.Options{
			KeepFor: options.KeepFor, Timeout: options.Timeout, AcceptNew: options.AcceptNew,
			ConfigFile: options.ConfigFile, DefaultUser: options.DefaultUser, IdentityFiles: options.IdentityFiles,
		}})
	}
	return d
}

func (d *Dialer) warn(format string, args ...any) {
	if d.options.Warn != nil {
		message := fmt.Sprintf(format, args...)
		d.warnings.Get(message).Do(func() { d.options.Warn(message) })
	}
}

func (d *Dialer) requestFor(t Target) sshconfig.Request {
	return sshconfig.Request{Host: t.Host, User: cmp.Or(t.User, d.options.User), Port: t.Port, Jump: d.options.Jump}
}

// DialOptions apply to one dial. Any of them may be left out.
type DialOptions struct {
	// OnlyKey asks for a new login that only this key can begin: no ControlMaster, agent,
	// other key or password stands in for it. Jump hosts are logged in to as usual.
	OnlyKey *keys.Pair
	// WithoutOwnKey asks for a new login that does not use fleet's own keys, even if the
	// agent or the ssh configuration has them.
	WithoutOwnKey bool

	// OnSilent is called, from another goroutine, when the host is slow to send its first byte. It may come late.
	OnSilent func()
	// AroundFirstAnswer wraps the wait for the first session's answer, after the dial.
	// wait calls onSilent if that answer is slow to come.
	AroundFirstAnswer func(wait func(onSilent func()) error) error
	// OnDone is told how much of the time-out the dial has used.
	OnDone func(spent time.Duration)
}

// Dial connects to t. The context governs only the dial, and its error is
// returned if it ends first. Any other failure is an *UnreachableError.
// Besides what ssh would offer, it offers fleet's own key, if there is one.
// A login that was refused is not tried again by the same Dialer.
func (d *Dialer) Dial(ctx context.Context, t Target) (*Conn, error) {
	return d.DialWith(ctx, t, DialOptions{})
}

// DialWith is Dial with options. Those that ask for a new login go ahead even if an earlier one was refused.
func (d *Dialer) DialWith(ctx context.Context, t Target, options DialOptions) (*Conn, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if t.IsLocal() {
		return newConn(t, transport.Local(), d.options), nil
	}
	if options.OnSilent == nil {
		options.OnSilent = func() {}
	}
	loggedIn, spareShell, spent, err := d.logIn(ctx, t, options)
	if options.OnDone != nil {
		options.OnDone(spent)
	}
	if err != nil && ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, &UnreachableError{err}
	}
	conn := newConn(t, loggedIn.Transport, d.options)
	conn.hostKey = loggedIn.HostKey
	conn.spares.wantsShell = loggedIn.HasOwnSessions
	if spareShell != nil {
		conn.spares.shell.fill(func() (transport.Channel, error) { return spareShell, nil })
	}
	// Callers put up with many silent hosts at once, so each must cost little.
	if loggedIn.IsCheap && options.AroundFirstAnswer != nil {
		conn.watchdog.aroundFirstAnswer.Store(&options.AroundFirstAnswer)
	}
	return conn, nil
}

func (d *Dialer) logIn(ctx context.Context, t Target, options DialOptions) (*login.Conn, transport.Channel, time.Duration, error) {
	choice := login.KeyChoice{Only: options.OnlyKey, WithoutOwn: options.WithoutOwnKey}
	if d.kept != nil && choice == (login.KeyChoice{}) {
		return d.kept.Dial(ctx, d.requestFor(t), awaitLine, options.OnSilent)
	}
	conn, spent, err := d.login.Dial(ctx, d.requestFor(t), choice, options.OnSilent)
	return conn, nil, spent, err
}

// Expect names the targets that are about to be dialled, so that the question
// about unknown host keys also covers those whose turn has not come. It costs
// nothing unless there is such a question.
func (d *Dialer) Expect(targets []Target) {
	for _, t := range targets {
		switch {
		case t.IsLocal():
		case d.kept != nil:
			d.kept.Expect(d.requestFor(t))
		default:
			d.login.Expect(d.requestFor(t))
		}
	}
}

// IsAsking reports whether a question to the user is open.
func (d *Dialer) IsAsking() bool { return d.user.IsAsking() }

// Close ends the dials under way, the connections to jump hosts and the ssh
// programs that the Dialer started, and so every connection through them.
// A ControlMaster of the user's own is left running, and so are kept logins.
func (d *Dialer) Close() error {
	if d.kept != nil {
		d.kept.Close()
	}
	d.login.Close()
	return nil
}

// A Stage is a part of making a connection.
type Stage int

// The stages, in their order.
const (
	StageName    = Stage(login.StageName)    // reading the ssh configuration, and looking the name up
	StageRoute   = Stage(login.StageRoute)   // reaching sshd, through any jump hosts
	StageHostKey = Stage(login.StageHostKey) // checking the host's key
	StageLogin   = Stage(login.StageLogin)   // being let in; a failure here is a refusal
	StageSession = Stage(login.StageSession) // the first answer after the login
)

// FailedStage tells how far the connection had got that returned err.
func FailedStage(err error) Stage { return Stage(login.FailedStage(err)) }
