package login

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/crypto/ssh"

	"github.com/fleet/fleet/remote/internal/display"
	"github.com/fleet/fleet/remote/internal/syncx"
	"github.com/fleet/fleet/remote/internal/transport"
)

type purpose int

const (
	forLogin purpose = iota
	forHostKey
)

var errOnlyHostKey = errors.New("only the host key was wanted")

// handshake logs in with Go's own client.
func (d *Dialer) handshake(ctx context.Context, r *route, goal purpose) (*Conn, error) {
	var jumpHost *Conn
	if r.via != nil {
		var err error
		jumpHost, err = d.jumpHost(ctx, r.via)
		if err != nil {
			return nil, err
		}
	}
	defer d.newHosts.underWay()()
	var conn *Conn
	err := d.retryPastMaxStartups(ctx, r, r.endpoint(), func() (err error) {
		conn, err = d.handshakeOnce(ctx, r, jumpHost, goal)
		return err
	})
	return conn, err
}

func (d *Dialer) handshakeOnce(ctx context.Context, r *route, jumpHost *Conn, goal purpose) (*Conn, error) {
	config, err := d.clientConfig(r)
	if err != nil {
		return nil, err
	}
	d.logf(r, "connecting to %s as %s", r.Address(), r.User)
	stream, err := openWire(ctx, r, jumpHost)
	if err != nil {
		return nil, err
	}
	keepOpen := context.AfterFunc(ctx, func() { _ = stream.Close() })

	// The ssh package wraps or drops the errors of its callbacks.
	var failure syncx.FirstError
	attempt := &auth{dialer: d, route: r, wire: stream, failure: &failure}
	config.AuthCallback = func(state *ssh.ClientAuthContext) (ssh.AuthMethod, error) { return attempt.next(ctx, state) }
	var hostKey atomic.Pointer[ssh.PublicKey] // every later key exchange calls back too
	config.HostKeyCallback = func(_ string, _ net.Addr, key ssh.PublicKey) error {
		hostKey.CompareAndSwap(nil, &key)
		err := AtStage(StageHostKey, d.checkHostKey(r, key))
		if err == nil && goal == forHostKey {
			err = errOnlyHostKey
		}
		failure.Set(err)
		return err
	}
	conn, channels, requests, err := ssh.NewClientConn(stream, r.Address(), config)
	attempt.finish(err == nil)
	if !keepOpen() && err == nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		_ = stream.Close()
		if reason := failure.Get(); reason != nil && ctx.Err() == nil {
			return nil, reason
		}
		return nil, d.explainHandshake(ctx, attempt, err)
	}
	d.logf(r, "logged in with %s", attempt.trying)
	if r.choice.Only != nil && attempt.passed > 0 {
		d.warn("%s takes fleet's key, but only as the first step of its login", r.host)
	}
	client := ssh.NewClient(conn, channels, requests)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = client.Wait()
	}()
	go stream.keepAlive(client, ended, r.AliveInterval, r.AliveCount)
	return &Conn{
		Transport:      transport.SSH(client, r.AgentSocket),
		HostKey:        *hostKey.Load(),
		HasOwnSessions: true,
		IsCheap:        r.ProxyCommand == "",
		ended:          ended,
	}, nil
}

// clientConfig offers what both Go and the user's settings allow. Go's order
// puts the post-quantum key exchange and the ciphers done in hardware first.
func (d *Dialer) clientConfig(r *route) (*ssh.ClientConfig, error) {
	secure, legacy := ssh.SupportedAlgorithms(), ssh.InsecureAlgorithms()
	exchanges := slices.Clone(r.Algorithms.KeyExchanges)
	if slices.Contains(exchanges, "curve25519-sha256@libssh.org") {
		exchanges = append(exchanges, ssh.KeyExchangeCurve25519)
	}
	// An ssh too old to list ML-KEM lists sntrup761 instead, which Go lacks.
	if slices.ContainsFunc(exchanges, func(name string) bool { return strings.HasPrefix(name, "sntrup761") }) {
		exchanges = append(exchanges, ssh.KeyExchangeMLKEM768X25519)
	}
	config := &ssh.ClientConfig{User: r.User}
	config.KeyExchanges = onlyAmong(slices.Concat(secure.KeyExchanges, legacy.KeyExchanges), exchanges)
	config.Ciphers = onlyAmong(slices.Concat(secure.Ciphers, legacy.Ciphers), r.Algorithms.Ciphers)
	config.MACs = onlyAmong(slices.Concat(secure.MACs, legacy.MACs), r.Algorithms.MACs)
	config.HostKeyAlgorithms, _ = d.known.Prefer(r.KnownHost(),
		onlyAmong(r.Algorithms.HostKeys, slices.Concat(secure.HostKeys, legacy.HostKeys)))
	if min(len(config.KeyExchanges), len(config.Ciphers), len(config.MACs), len(config.HostKeyAlgorithms)) == 0 {
		return nil, &needsSSHError{reason: "the algorithms in the ssh config"}
	}
	config.BannerCallback = func(banner string) error {
		d.logf(r, "banner: %s", display.Printable(strings.TrimSpace(banner)))
		return nil
	}
	return config, nil
}

func onlyAmong(names, allowed []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !slices.Contains(allowed, name) })
}
