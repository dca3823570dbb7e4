package kept

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fleet/fleet/remote/internal/login"
	"github.com/fleet/fleet/remote/internal/master"
	"github.com/fleet/fleet/remote/internal/prompt"
	"github.com/fleet/fleet/remote/internal/sshconfig"
	"github.com/fleet/fleet/remote/internal/transport"
)

// checkTimeout is how long a kept login gets to show that it lives. After a laptop's sleep, many stay silent.
const checkTimeout = 2 * time.Second

// A Command is the process that needs logins.
type Command struct {
	Options    Options
	Login      *login.Dialer // for the logins that cannot be kept
	User       *prompt.User  // nil when there is nobody to ask
	Warn, Logf func(format string, args ...any)
}

// A Dialer finds kept logins, and has new ones kept. It is safe for concurrent use.
type Dialer struct {
	Command
	folder func() (folder, error)

	mu       sync.Mutex
	expected []sshconfig.Request
	child    *child
	isClosed bool
}

// NewDialer returns nil if this program or system cannot keep logins.
func NewDialer(command Command) *Dialer {
	if !mayRunAgain {
		return nil
	}
	return &Dialer{Command: command, folder: sync.OnceValues(openFolder)}
}

// Expect is login.Dialer's.
func (d *Dialer) Expect(wanted sshconfig.Request) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.expected = append(d.expected, wanted)
}

// Close leaves the logins to their keepers.
func (d *Dialer) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.isClosed = true
	if d.child != nil {
		d.child.close()
	}
}

// Dial is login.Dialer's. A kept login is returned only once the host has answered on it, so no script is ever sent twice.
// Meanwhile it starts firstLine there, and returns that session; with a new login there is none.
func (d *Dialer) Dial(
	ctx context.Context, wanted sshconfig.Request, firstLine string, onSilent func(),
) (_ *login.Conn, first transport.Channel, spent time.Duration, _ error) {
	hops, err := d.Login.Hops(ctx, wanted)
	if err != nil {
		return nil, nil, 0, err
	}
	f, err := d.folder()
	if err != nil {
		d.Warn("connections are not kept: %v", err)
	}
	if _, noMaster := os.Stat(hops[0].Settings.ControlPath); err == nil && noMaster != nil {
		shared := &sharedLogin{dialer: d, hops: hops, link: f.link(hops[0].Settings, d.Login.Describe(hops))}
		first, spent, err = shared.connect(ctx, firstLine, onSilent)
		if err == nil {
			return &login.Conn{Transport: shared, HasOwnSessions: true, IsCheap: true}, first, spent, nil
		}
		if !errors.Is(err, errNoKeeper) {
			return nil, nil, spent, err
		}
	}
	conn, spent, err := d.Login.Dial(ctx, wanted, login.KeyChoice{}, onSilent)
	return conn, nil, spent, err
}

// reuse attaches to the login at link, if it lives and has a session free. Otherwise it drops it, and returns nil.
func (d *Dialer) reuse(ctx context.Context, host, link, firstLine string) (client *master.Client, first transport.Channel) {
	socket, err := os.Readlink(link)
	if err != nil {
		return nil, nil
	}
	checking, cancel := context.WithTimeout(ctx, min(checkTimeout, d.Options.Timeout/2))
	defer cancel()
	client, err = master.Attach(checking, socket, func() error { return nil })
	if err == nil {
		var group errgroup.Group
		group.Go(func() error { return client.CheckAlive(checking) })
		group.Go(func() (err error) {
			first, err = client.Start(checking, firstLine, false)
			return err
		})
		err = group.Wait()
		if err == nil {
			d.Logf("%s: using a kept connection", host)
			return client, first
		}
		_ = client.Close()
	}
	if ctx.Err() == nil {
		d.Logf("%s: the kept connection is of no use: %v", host, err)
		unlink(link, socket)
		go drop(context.WithoutCancel(ctx), link, socket)
	}
	return nil, nil
}

func (d *Dialer) logIn(ctx context.Context, hops []login.Hop, onSilent func()) (*master.Client, time.Duration, error) {
	keeper, err := d.keeper()
	if err != nil {
		d.Logf("%v: %v", errNoKeeper, err)
		return nil, 0, errNoKeeper
	}
	return keeper.logIn(ctx, hops, onSilent)
}

func (d *Dialer) keeper() (*child, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.isClosed {
		return nil, errors.New("the dialer is closed")
	}
	if d.child != nil {
		return d.child, nil
	}
	f, err := d.folder()
	if err != nil {
		return nil, err
	}
	d.child, err = startChild(d.Command, setup{Options: d.Options, Folder: f, CanAsk: d.User != nil, Expected: d.expected})
	return d.child, err
}
