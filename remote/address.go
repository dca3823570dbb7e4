package remote

import (
	"context"
	"net"
	"strings"
)

// An Address is where the ssh configuration sends a Target.
type Address struct {
	User, Host string
	Port       int
	Via        string // the jump hosts, "ProxyCommand", or "" for a direct connection
}

// Resolve reads the ssh configuration for t. It does not connect.
func (d *Dialer) Resolve(ctx context.Context, t Target) (Address, error) {
	s, err := d.resolve(ctx, d.requestFor(t))
	if err != nil {
		return Address{}, err
	}
	address := Address{User: s.user, Host: s.hostname, Port: s.port, Via: s.proxyJump}
	if s.proxyCommand != "" {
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
