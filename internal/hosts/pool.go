// Package hosts is the one fan-out: a pool of hosts, a connection to each, and a result for each.
package hosts

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/origin"
	"github.com/fleet/fleet/remote"
)

// Defaults of Options.
const (
	DefaultParallel = 64
	DefaultTimeout  = 10 * time.Second
)

// Options apply to all that a Pool does.
type Options struct {
	// SSH says how to connect. Its Timeout also bounds a look at a host's cards.
	SSH remote.Options
	// Parallel is how many hosts are worked on at a time. With 0 it is DefaultParallel,
	// or what the limit on open files allows, and hosts that do not answer do not count.
	Parallel int
	// Sudo makes Exec, Put and Get work as root, and lets all else use Docker
	// through sudo where the login may not. With no SudoPassword, SSH.Prompter is asked.
	Sudo         bool
	SudoPassword string
	// Progress, if not nil, is told what each host is doing, from many goroutines.
	Progress func(Event)
	// OnList, if not nil, is told all the jobs of a host whenever they are listed, from many goroutines.
	OnList func(host string, jobs []job.Job)
}

// An Event tells what a host is doing.
type Event struct {
	Host        string
	Step        string // such as "connect" or "build"; "" when the host is done for now
	Detail      string
	Log         bool  // Detail is a line of a log
	Done, Total int64 // bytes, in a transfer
}

// A Pool is a set of hosts, with at most one connection to each. A host takes part in one fan-out at a time.
type Pool struct {
	Config  *config.Config
	Options Options // with the defaults filled in
	Dialer  *remote.Dialer
	Hosts   []*Host

	origin *origin.Folder
	sudo   *remote.Sudo // nil unless Options.Sudo
	silent int          // how many silent hosts are waited for besides Options.Parallel
}

// New returns the pool of targets. It connects when there is work to do.
func New(cfg *config.Config, targets []remote.Target, options Options) *Pool {
	silent := 0
	if options.Parallel <= 0 {
		options.Parallel, silent = defaultSlots(openFileLimit())
	}
	if !canKeep(len(targets), openFileLimit()) {
		options.SSH.KeepFor = 0
	}
	options.SSH.Timeout = cmp.Or(options.SSH.Timeout, DefaultTimeout)
	options.SSH.DefaultUser = cmp.Or(options.SSH.DefaultUser, cfg.DefaultUser())
	if options.Progress == nil {
		options.Progress = func(Event) {}
	}
	p := &Pool{Config: cfg, Options: options, Dialer: remote.NewDialer(options.SSH), origin: cfg.Origin(), silent: silent}
	p.Dialer.Expect(targets)
	if options.Sudo {
		p.sudo = p.Dialer.Sudo(options.SudoPassword)
	}
	configOf := cfg.HostConfigs()
	for _, target := range targets {
		settings := configOf(target)
		p.Hosts = append(p.Hosts, &Host{Pool: p, Target: target, Config: settings, Backend: NewBackend(cfg, settings)})
	}
	return p
}

// Close ends all connections. Jobs go on.
func (p *Pool) Close() error {
	var closing sync.WaitGroup
	for _, h := range p.Hosts {
		if h.Conn != nil {
			closing.Go(h.Disconnect)
		}
	}
	closing.Wait()
	return p.Dialer.Close()
}

// DropKept ends the kept logins to p's hosts, and counts them.
func (p *Pool) DropKept(ctx context.Context) int {
	targets := make([]remote.Target, len(p.Hosts))
	for i, h := range p.Hosts {
		targets[i] = h.Target
	}
	return p.Dialer.DropKept(ctx, targets)
}

// Names returns what results call the hosts, in their order.
func (p *Pool) Names() []string {
	names := make([]string, len(p.Hosts))
	for i, h := range p.Hosts {
		names[i] = h.Target.Name
	}
	return names
}

// HostOf returns a connection with the folder, owner and project that the configuration names.
func (p *Pool) HostOf(conn *remote.Conn) hostconn.Host {
	return hostconn.Host{Conn: conn, RemoteDir: p.Config.RemoteDir, Owner: p.Config.Owner, Origin: p.origin, Warn: p.Options.SSH.Warn}
}

// Dial opens a connection of the caller's own, to any host, as p would. It is safe for concurrent use.
func (p *Pool) Dial(ctx context.Context, target remote.Target) (*remote.Conn, error) {
	return p.Dialer.Dial(ctx, target)
}

// IsAsking reports whether a question to the user is open. It is safe for concurrent use.
func (p *Pool) IsAsking() bool { return p.Dialer.IsAsking() }

// Host returns the host of that name.
func (p *Pool) Host(name string) (*Host, error) {
	i := slices.IndexFunc(p.Hosts, func(h *Host) bool { return h.Target.Name == name })
	if i < 0 {
		return nil, fmt.Errorf("%s is not one of the hosts", name)
	}
	return p.Hosts[i], nil
}

// Connect returns the connection to the host of that name.
func (p *Pool) Connect(ctx context.Context, hostName string) (hostconn.Host, error) {
	h, err := p.Host(hostName)
	if err != nil {
		return hostconn.Host{}, err
	}
	return h.Connect(ctx)
}

// Lookup returns the one host that a flag names, with a connection of its own. The caller disconnects it.
func (p *Pool) Lookup(name string) (*Host, error) {
	targets, err := p.Config.Select([]string{name}, nil)
	if err != nil {
		return nil, err
	} else if len(targets) > 1 {
		return nil, hint.Usage(fmt.Errorf("%s is %d hosts, where one is needed", name, len(targets)), "name one, such as %s", targets[0].Name)
	}
	// A host file may know more of it than its name.
	if i := slices.IndexFunc(p.Hosts, func(h *Host) bool { return h.Target.Name == name }); i >= 0 {
		targets[0] = p.Hosts[i].Target
	}
	return p.NewHost(targets[0]), nil
}

// NewHost returns a host that uses p's dialer, and is not among p.Hosts. The caller disconnects it.
func (p *Pool) NewHost(target remote.Target) *Host {
	return &Host{Pool: p, Target: target, Backend: NewBackend(p.Config, config.Host{})}
}

// Subset returns a pool like p for other hosts. It can be used at the same time as p, and is not to be closed.
func (p *Pool) Subset(hosts []*Host) *Pool {
	other := *p
	other.Hosts = hosts
	return &other
}
