package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/dialtrace"
	"github.com/fleet/fleet/keys"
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
	options    Options
	sshProgram string    // "" when there is none
	user       *prompter // nil when there is nobody to ask

	mu      sync.Mutex // keeps workers from growing once life has ended
	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup

	known    keys.KnownHosts
	newHosts *newHosts

	alike       alike
	resolving   turnstile
	securityKey turnstile
	resolved    shared[request, resolution]
	refusals    shared[request, firstError]
	bastions    shared[request, bastion]
	startups    shared[endpoint, startups]
	keyFiles    shared[string, keyFile]
	secrets     shared[secretName, secret]
	warnings    shared[string, sync.Once]
	hasTicket   func() bool
	ownKeys     func() *keys.Store
}

// NewDialer returns a Dialer, which must be closed after its connections.
func NewDialer(options Options) *Dialer {
	options.Timeout = cmp.Or(options.Timeout, defaultDialTimeout)
	if options.Logf == nil {
		options.Logf = func(string, ...any) {}
	}
	d := &Dialer{options: options, newHosts: &newHosts{}}
	d.alike.scouted = make(chan struct{})
	d.life, d.end = context.WithCancel(context.Background())
	d.hasTicket = sync.OnceValue(func() bool { return hasKerberosTicket(d.life) })
	d.ownKeys = sync.OnceValue(d.loadOwnKeys)
	if program, err := exec.LookPath("ssh"); err == nil {
		d.sshProgram = program
	}
	if options.Prompter != nil {
		d.user = &prompter{to: options.Prompter}
	}
	return d
}

// Dial connects to t. The context governs only the dial, and its error is
// returned if it ends first. Any other failure is an *UnreachableError.
// Besides what ssh would offer, it offers fleet's own key, if there is one.
// A login that was refused is not tried again by the same Dialer.
func (d *Dialer) Dial(ctx context.Context, t Target) (*Conn, error) {
	return d.dialTarget(ctx, t, keyChoice{})
}

func (d *Dialer) dialTarget(ctx context.Context, t Target, choice keyChoice) (*Conn, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	watchdog := &watchdog{host: t.Name, timeout: d.options.Timeout}
	if t.IsLocal() {
		conn := newLocalConn(t, d.options.Logf)
		conn.watchdog = watchdog
		return conn, nil
	}
	link, err := d.dial(ctx, d.requestFor(t), choice)
	switch {
	case err == nil:
		link.target, link.watchdog = t, watchdog
		if link.needsOneFile {
			watchdog.trace.Store(new(dialtrace.From(ctx)))
		}
		return link.Conn, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	return nil, &UnreachableError{err}
}

func (d *Dialer) requestFor(t Target) request {
	return request{host: t.Host, user: cmp.Or(t.User, d.options.User), port: t.Port, jump: d.options.Jump}
}

func (d *Dialer) dial(ctx context.Context, wanted request, choice keyChoice) (access, error) {
	if d.life.Err() != nil {
		return access{}, errDialerClosed
	}
	d.newHosts.unexpect(wanted)
	ctx, stop := d.startClock(ctx)
	defer stop()
	r, err := d.routeTo(ctx, wanted)
	if err != nil {
		return access{}, err
	}
	if r.choice = choice; !choice.usual() {
		return d.logIn(ctx, r)
	}
	return d.connect(ctx, r)
}

func (d *Dialer) connect(ctx context.Context, r *route) (access, error) {
	if link, ok := d.attachUsersMaster(ctx, r); ok {
		return link, nil
	}
	earlier := d.refusals.get(r.request)
	if err := earlier.get(); err != nil {
		return access{}, err
	}
	link, err := d.logIn(ctx, r)
	if _, ok := errors.AsType[crowdedOut](err); ok {
		d.warn("%s no longer takes fleet's key: 'fleet keys setup' registers it again", r.host)
		plain := *r
		plain.choice.withoutOwn = true
		link, err = d.logIn(ctx, &plain)
	}
	if _, refused := errors.AsType[refusal](err); refused && ctx.Err() == nil {
		earlier.set(err)
	}
	return link, err
}

func (d *Dialer) logIn(ctx context.Context, r *route) (access, error) {
	link, err := d.connectNatively(ctx, r)
	if reason, ok := errors.AsType[*handOver](err); ok {
		return d.connectBySystemSSH(ctx, r, reason)
	}
	return link, err
}

func (d *Dialer) connectNatively(ctx context.Context, r *route) (access, error) {
	if r.needsSystemSSH != "" {
		return access{}, &handOver{reason: "the setting " + r.needsSystemSSH}
	}
	link, err := d.handshake(ctx, r, forLogin)
	if unknown, ok := errors.AsType[*keys.UnknownError](err); ok {
		// That connection is closed by now, so none waits while the user thinks.
		if err := d.admit(ctx, r, unknown); err != nil {
			return access{}, atStage(StageHostKey, err)
		}
		return d.handshake(ctx, r, forLogin)
	}
	return link, err
}

var errDialerClosed = errors.New("the dialer is closed")

// An access is a logged-in host, by whichever route.
type access struct {
	*Conn
	ended <-chan struct{}
}

// own has a closed when it ends, and with the Dialer at the latest.
func (d *Dialer) own(a access) (access, error) {
	watching := d.spawn(func() {
		select {
		case <-a.ended:
		case <-d.life.Done():
		}
		_ = a.Close()
	})
	if !watching {
		return access{}, errors.Join(errDialerClosed, a.Close())
	}
	return a, nil
}

// Close ends the dials under way, the connections to jump hosts and the ssh
// programs that the Dialer started, and so every connection through them.
// A ControlMaster of the user's own is left running.
func (d *Dialer) Close() error {
	d.mu.Lock()
	d.end()
	d.mu.Unlock()
	d.workers.Wait()
	return nil
}

// spawn runs work that Close waits for, unless the Dialer is closed.
func (d *Dialer) spawn(work func()) (started bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.life.Err() != nil {
		return false
	}
	d.workers.Go(work)
	return true
}

func (d *Dialer) warn(format string, args ...any) {
	if d.options.Warn != nil {
		message := fmt.Sprintf(format, args...)
		d.warnings.get(message).Do(func() { d.options.Warn(message) })
	}
}

func (d *Dialer) logf(r *route, format string, args ...any) {
	d.options.Logf("%s: %s", r.host, fmt.Sprintf(format, args...))
}

func (d *Dialer) canAsk(r *route) bool { return d.user != nil && !r.batchMode }
