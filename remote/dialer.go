package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"sync"
	"time"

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
	// Timeout bounds one Dial; 0 means 10 seconds. Time spent waiting for the
	// user, or for a turn behind other dials, does not count.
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

	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup

	known    keys.KnownHosts
	newHosts *newHosts

	resolving   turnstile
	securityKey turnstile
	resolved    shared[request, resolution]
	refusals    shared[request, firstError]
	bastions    shared[request, bastion]
	endpoints   shared[endpoint, turnstile]
	keyFiles    shared[string, keyFile]
	secrets     shared[secretName, secret]
	warnings    shared[string, sync.Once]
	hasTicket   func() bool

	mu     sync.Mutex
	closed bool
	owned  map[*sshLink]struct{}
}

// NewDialer returns a Dialer, which must be closed after its connections.
func NewDialer(options Options) *Dialer {
	options.Timeout = cmp.Or(options.Timeout, defaultDialTimeout)
	if options.Logf == nil {
		options.Logf = func(string, ...any) {}
	}
	d := &Dialer{options: options, owned: map[*sshLink]struct{}{}, newHosts: &newHosts{}}
	d.life, d.end = context.WithCancel(context.Background())
	d.hasTicket = sync.OnceValue(func() bool { return hasKerberosTicket(d.life) })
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
// A login that was refused is not tried again by the same Dialer.
func (d *Dialer) Dial(ctx context.Context, t Target) (*Conn, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if t.IsLocal() {
		return newLocalConn(t, d.options.Logf), nil
	}
	link, err := d.dial(ctx, d.requestFor(t))
	switch {
	case err == nil:
		return newSSHConn(t, link, d.options.Logf), nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	return nil, &UnreachableError{err}
}

func (d *Dialer) requestFor(t Target) request {
	return request{host: t.Host, user: cmp.Or(t.User, d.options.User), port: t.Port, jump: d.options.Jump}
}

func (d *Dialer) dial(ctx context.Context, wanted request) (sshLink, error) {
	if d.life.Err() != nil {
		return sshLink{}, errDialerClosed
	}
	d.newHosts.unexpect(wanted)
	ctx, stop := d.startClock(ctx)
	defer stop()
	r, err := d.routeTo(ctx, wanted)
	if err != nil {
		return sshLink{}, err
	}
	return d.connect(ctx, r)
}

func (d *Dialer) connect(ctx context.Context, r *route) (sshLink, error) {
	if link, ok := d.attachUsersMaster(ctx, r); ok {
		return link, nil
	}
	earlier := d.refusals.get(r.request)
	if err := earlier.get(); err != nil {
		return sshLink{}, err
	}
	link, err := d.connectNatively(ctx, r)
	if reason, ok := errors.AsType[*handOver](err); ok {
		link, err = d.connectBySystemSSH(ctx, r, reason)
	}
	if _, refused := errors.AsType[refusal](err); refused && ctx.Err() == nil {
		earlier.set(err)
	}
	return link, err
}

func (d *Dialer) connectNatively(ctx context.Context, r *route) (sshLink, error) {
	if r.needsSystemSSH != "" {
		return sshLink{}, &handOver{reason: "the setting " + r.needsSystemSSH}
	}
	link, err := d.handshake(ctx, r, forLogin)
	if unknown, ok := errors.AsType[*keys.UnknownError](err); ok {
		// That connection is closed by now, so none waits while the user thinks.
		if err := d.admit(ctx, r, unknown); err != nil {
			return sshLink{}, err
		}
		return d.handshake(ctx, r, forLogin)
	}
	return link, err
}

var errDialerClosed = errors.New("the dialer is closed")

// own returns link such that it is closed with the Dialer at the latest.
func (d *Dialer) own(link sshLink) (sshLink, error) {
	closeLink := link.close
	link.close = sync.OnceValue(func() error {
		err := closeLink()
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.owned, &link)
		return err
	})
	d.mu.Lock()
	closed := d.closed
	d.owned[&link] = struct{}{}
	d.mu.Unlock()
	if closed {
		return sshLink{}, errors.Join(errDialerClosed, link.close())
	}
	return link, nil
}

// Close ends the dials under way, the connections to jump hosts and the ssh
// programs that the Dialer started, and so every connection through them.
// A ControlMaster of the user's own is left running.
func (d *Dialer) Close() error {
	d.end()
	var closing sync.WaitGroup
	d.mu.Lock()
	d.closed = true
	for link := range d.owned {
		// Closing fails only for a link that is already dead.
		closing.Go(func() { _ = link.close() })
	}
	d.mu.Unlock()
	closing.Wait()
	d.workers.Wait()
	return nil
}

// spawn runs work that Close waits for, unless the Dialer is closed.
func (d *Dialer) spawn(work func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.closed {
		d.workers.Go(work)
	}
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
