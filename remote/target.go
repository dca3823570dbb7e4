package remote

import (
	"context"
	"net"
	"path/filepath"
	"strings"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/keys"
	"github.com/fleet/fleet/remote/internal/sshconfig"
)

// Local is the name of this machine, which is reached without SSH.
const Local = "local"

// A Target names a host and, optionally, the login and port to use on it.
type Target struct {
	Name string // what results and messages call it
	Host string // an ssh alias, host name or address
	User string // "" leaves it to the options and the ssh configuration
	Port int    // 0 leaves it to the ssh configuration
}

// IsLocal reports whether t is this machine.
func (t Target) IsLocal() bool { return t.Host == Local && t.User == "" && t.Port == 0 }

// ParseTarget reads [user@]host[:port]. An IPv6 address needs brackets only
// when a port follows.
func ParseTarget(text string) (Target, error) {
	parsed, err := sshconfig.ParseDestination(text)
	if err != nil {
		return Target{}, hint.Usage(err, "write a host as NAME, USER@NAME or USER@NAME:PORT")
	}
	return Target{Name: text, Host: parsed.Host, User: parsed.User, Port: parsed.Port}, nil
}

// An Address is where the ssh configuration sends a Target.
type Address struct {
	User, Host string
	Port       int
	Via        string // the jump hosts, "ProxyCommand", or "" for a direct connection
}

// Resolve reads the ssh configuration for t. It does not connect.
func (d *Dialer) Resolve(ctx context.Context, t Target) (Address, error) {
	s, err := d.config.Resolve(ctx, d.requestFor(t))
	if err != nil {
		return Address{}, err
	}
	address := Address{User: s.User, Host: s.Hostname, Port: s.Port, Via: s.ProxyJump}
	if s.ProxyCommand != "" {
		address.Via = "ProxyCommand"
	}
	return address, nil
}

// Exists reports whether t may be a host: the ssh configuration leads somewhere
// for it, or its name resolves.
func (d *Dialer) Exists(ctx context.Context, t Target) bool {
	address, err := d.Resolve(ctx, t)
	if t.IsLocal() || err != nil || address.Via != "" || !strings.EqualFold(address.Host, t.Host) {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, d.options.Timeout)
	defer cancel()
	_, err = net.DefaultResolver.LookupHost(ctx, address.Host)
	return err == nil
}

// Registration returns the way to t as the record of fleet's keys has it, with
// no keys. It does not connect.
func (d *Dialer) Registration(ctx context.Context, t Target) (keys.Registration, error) {
	s, err := d.config.Resolve(ctx, d.requestFor(t))
	if err != nil {
		return keys.Registration{}, &UnreachableError{err}
	}
	config := d.options.ConfigFile
	if config != "" && config != "none" {
		config, err = filepath.Abs(config)
	}
	return keys.Registration{
		Address: s.LoginAddress(), Name: t.Name, Host: t.Host, User: s.User, Port: t.Port, SSHConfig: config, Jump: d.options.Jump,
	}, err
}
