// Package login connects to hosts as ssh would: through a ControlMaster, with Go's own client, or with the ssh program.
package login

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/keys"
	"github.com/fleet/fleet/remote/internal/display"
	"github.com/fleet/fleet/remote/internal/master"
	"github.com/fleet/fleet/remote/internal/prompt"
	"github.com/fleet/fleet/remote/internal/sshconfig"
	"github.com/fleet/fleet/remote/internal/syncx"
	"github.com/fleet/fleet/remote/internal/transport"
)

// maxJumps also ends a loop of jump hosts.
const maxJumps = 10

var errDialerClosed = errors.New("the dialer is closed")

// Options apply to every dial. remote.Options describes them.
type Options struct {
	AcceptNew  bool
	KeepAgent  bool
	Timeout    time.Duration
	Warn, Logf func(format string, args ...any)
}

// A Dialer lets its connections share jump hosts, keys and the user's answers. It is safe for concurrent use.
type Dialer struct {
	options Options
	config  *sshconfig.Resolver
	user    *prompt.User // nil when there is nobody to ask

	mu      sync.Mutex // keeps workers from growing once life has ended
	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup

	known    keys.KnownHosts
	newHosts newHosts

	securityKey syncx.Mutex
	refusals    syncx.Map[sshconfig.Request, syncx.FirstError]
	bastions    syncx.Map[sshconfig.Request, bastion]
	startups    syncx.Map[endpoint, startups]
	keyFiles    syncx.Map[string, keyFile]
	hasTicket   func() bool
	ownKeys     func() *keys.Store
}

// NewDialer returns a Dialer, which must be closed after its connections.
func NewDialer(config *sshconfig.Resolver, user *prompt.User, options Options) *Dialer {
	d := &Dialer{options: options, config: config, user: user}
	d.life, d.end = context.WithCancel(context.Background())
	d.hasTicket = sync.OnceValue(func() bool { return hasKerberosTicket(d.life) })
	d.ownKeys = sync.OnceValue(d.loadOwnKeys)
	return d
}

// A Conn is a logged-in host, by whichever route.
type Conn struct {
	transport.Transport
	// HostKey is nil unless Go's own client made the connection.
	HostKey ssh.PublicKey
	// HasOwnSessions is false if the user's own shells may need sshd's sessions too.
	HasOwnSessions bool
	// IsCheap says that the connection takes one descriptor at most, and no process or pipes.
	IsCheap bool

	ended <-chan struct{}
}

// Ended is closed when a connection that Dial has returned has ended.
func (c *Conn) Ended() <-chan struct{} { return c.ended }

// A route is a host's settings, and those of the jump hosts before it.
type route struct {
	request sshconfig.Request
	host    string
	*sshconfig.Settings
	via      *route // nil when there is no jump host
	choice   KeyChoice
	onSilent func()
}

// Dial logs in to a host, and tells how much of the time-out that took.
// It calls onSilent, from another goroutine, if the host or a jump host is slow to send its first byte.
func (d *Dialer) Dial(ctx context.Context, wanted sshconfig.Request, choice KeyChoice, onSilent func()) (*Conn, time.Duration, error) {
	if d.life.Err() != nil {
		return nil, 0, errDialerClosed
	}
	d.newHosts.unexpect(wanted)
	ctx, stop := d.withTimeout(ctx)
	conn, err := d.dial(ctx, wanted, choice, onSilent)
	return conn, stop(), err
}

func (d *Dialer) dial(ctx context.Context, wanted sshconfig.Request, choice KeyChoice, onSilent func()) (*Conn, error) {
	r, err := d.routeTo(ctx, wanted, onSilent)
	if err != nil {
		return nil, err
	}
	r.choice = choice
	if !choice.usual() {
		return d.logIn(ctx, r)
	}
	return d.connect(ctx, r)
}

// withTimeout returns a context that ends at the dial's time-out, or with the Dialer.
func (d *Dialer) withTimeout(ctx context.Context) (_ context.Context, stop func() (spent time.Duration)) {
	ctx, cancel := context.WithCancelCause(ctx)
	detach := context.AfterFunc(d.life, func() { cancel(errDialerClosed) })
	ctx, stopTimeout := syncx.WithTimeout(ctx, d.options.Timeout)
	return ctx, func() time.Duration {
		defer cancel(nil)
		detach()
		return stopTimeout()
	}
}

func (d *Dialer) routeTo(ctx context.Context, wanted sshconfig.Request, onSilent func()) (*route, error) {
	defer d.newHosts.underWay()()
	var first *route
	next := &first
	for range maxJumps + 1 {
		settings, err := d.config.Resolve(ctx, wanted)
		if err != nil {
			return nil, AtStage(StageName, err)
		}
		r := &route{request: wanted, host: wanted.Host, Settings: settings, onSilent: onSilent}
		*next = r
		if r.ProxyJump == "" {
			return first, nil
		}
		wanted, err = r.LastJump()
		if err != nil {
			return nil, err
		}
		next = &r.via
	}
	return nil, hint.With(fmt.Errorf("its jump hosts form a loop, or are more than %d", maxJumps),
		"set 'ProxyJump none' for the first jump host in your ssh config")
}

// connect prefers the user's ControlMaster, and never repeats a login that was refused.
func (d *Dialer) connect(ctx context.Context, r *route) (*Conn, error) {
	if r.ControlPath != "" {
		conn, err := d.attachUsersMaster(ctx, r)
		if err == nil {
			d.logf(r, "using the ControlMaster at %s", r.ControlPath)
			return conn, nil
		}
		d.logf(r, "no ControlMaster: %v", err)
	}
	earlier := d.refusals.Get(r.request)
	if err := earlier.Get(); err != nil {
		return nil, err
	}
	conn, err := d.logIn(ctx, r)
	if _, ok := errors.AsType[ownKeyWastedError](err); ok {
		d.warn("%s no longer takes fleet's key: 'fleet keys setup' registers it again", r.host)
		plain := *r
		plain.choice.WithoutOwn = true
		conn, err = d.logIn(ctx, &plain)
	}
	if _, refused := errors.AsType[refusedError](err); refused && ctx.Err() == nil {
		earlier.Set(err)
	}
	return conn, err
}

func (d *Dialer) attachUsersMaster(ctx context.Context, r *route) (*Conn, error) {
	// Half the time-out is kept for a connection of fleet's own.
	ctx, cancel := context.WithTimeout(ctx, d.options.Timeout/2)
	defer cancel()
	client, err := master.Attach(ctx, r.ControlPath, func() error { return nil })
	if err != nil {
		return nil, err
	}
	if err := client.Ping(ctx); err != nil {
		return nil, errors.Join(err, client.Close())
	}
	return &Conn{Transport: client, ended: client.Done()}, nil
}

func (d *Dialer) logIn(ctx context.Context, r *route) (*Conn, error) {
	conn, err := d.connectNatively(ctx, r)
	if reason, ok := errors.AsType[*needsSSHError](err); ok {
		return d.connectBySystemSSH(ctx, r, reason)
	}
	return conn, err
}

func (d *Dialer) connectNatively(ctx context.Context, r *route) (*Conn, error) {
	if r.NeedsSystemSSH != "" {
		return nil, &needsSSHError{reason: "the setting " + r.NeedsSystemSSH}
	}
	conn, err := d.handshake(ctx, r, forLogin)
	if unknown, ok := errors.AsType[*keys.UnknownError](err); ok {
		// That connection is closed by now, so none waits while the user thinks.
		if err := d.confirmHostKey(ctx, r, unknown); err != nil {
			return nil, AtStage(StageHostKey, err)
		}
		return d.handshake(ctx, r, forLogin)
	}
	return conn, err
}

// closeWhenDone closes conn when it ends, or when the Dialer closes.
func (d *Dialer) closeWhenDone(conn *Conn) error {
	started := d.spawn(func() {
		select {
		case <-conn.ended:
		case <-d.life.Done():
		}
		_ = conn.Close()
	})
	if !started {
		return errors.Join(errDialerClosed, conn.Close())
	}
	return nil
}

// Close ends the dials under way, the connections to jump hosts and the ssh programs that the Dialer started.
func (d *Dialer) Close() {
	d.mu.Lock()
	d.end()
	d.mu.Unlock()
	d.workers.Wait()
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

// sshCommand is the plain ssh command for a route, to paste.
func (d *Dialer) sshCommand(r *route, flags ...string) string {
	return display.Command(slices.Concat([]string{"ssh"}, flags, d.config.Arguments(r.request, r.Settings), []string{r.host})...)
}

func (d *Dialer) warn(format string, args ...any) { d.options.Warn(format, args...) }

func (d *Dialer) logf(r *route, format string, args ...any) {
	d.options.Logf("%s: %s", r.host, fmt.Sprintf(format, args...))
}

func (d *Dialer) canAsk(r *route) bool { return d.user != nil && !r.BatchMode }
