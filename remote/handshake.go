package remote

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/crypto/ssh"
)

type purpose int

const (
	forLogin purpose = iota
	forHostKey
)

var errOnlyHostKey = errors.New("only the host key was wanted")

// handshake logs in with Go's own client.
func (d *Dialer) handshake(ctx context.Context, r *route, goal purpose) (access, error) {
	var jumpHost *Conn
	if r.via != nil {
		var err error
		if jumpHost, err = d.jumpHost(ctx, r.via); err != nil {
			return access{}, err
		}
	}
	defer d.newHosts.underWay()()
	var link access
	err := d.getPastStartups(ctx, r, r.endpoint(), func() (err error) {
		link, err = d.handshakeOnce(ctx, r, jumpHost, goal)
		return err
	})
	return link, err
}

func (d *Dialer) handshakeOnce(ctx context.Context, r *route, jumpHost *Conn, goal purpose) (access, error) {
	config, err := d.clientConfig(r)
	if err != nil {
		return access{}, err
	}
	d.logf(r, "connecting to %s as %s", r.address(), r.user)
	stream, err := openWire(ctx, r, jumpHost)
	if err != nil {
		return access{}, err
	}
	keepOpen := context.AfterFunc(ctx, func() { _ = stream.Close() })

	// The ssh package wraps or drops the errors of its callbacks.
	var verdict firstError
	attempt := &login{dialer: d, route: r, wire: stream, verdict: &verdict}
	config.AuthCallback = func(state *ssh.ClientAuthContext) (ssh.AuthMethod, error) { return attempt.next(ctx, state) }
	var hostKey atomic.Pointer[ssh.PublicKey] // every later key exchange calls back too
	config.HostKeyCallback = func(_ string, _ net.Addr, key ssh.PublicKey) error {
		hostKey.CompareAndSwap(nil, &key)
		err := atStage(StageHostKey, d.checkHostKey(r, key))
		if err == nil && goal == forHostKey {
			err = errOnlyHostKey
		}
		verdict.set(err)
		return err
	}
	conn, channels, requests, err := ssh.NewClientConn(stream, r.address(), config)
	attempt.finish(err == nil)
	if !keepOpen() && err == nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		_ = stream.Close()
		if reason := verdict.get(); reason != nil && ctx.Err() == nil {
			return access{}, reason
		}
		return access{}, d.explainHandshake(ctx, attempt, err)
	}
	d.logf(r, "logged in with %s", attempt.trying)
	if r.choice.only != nil && attempt.passed > 0 {
		d.warn("%s takes fleet's key, but only as the first step of its login", r.host)
	}
	client := ssh.NewClient(conn, channels, requests)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = client.Wait()
	}()
	go stream.keepAlive(client, ended, r.aliveInterval, r.aliveCount)
	closeClient := func() error {
		if err := client.Close(); !errors.Is(err, net.ErrClosed) {
			return err
		}
		return nil
	}
	link := sshLink{client: client, close: closeClient, agentSocket: r.agentSocket}
	host := newSSHConn(Target{}, link, d.options.Logf)
	host.needsOneFile = r.proxyCommand == ""
	host.hostKey = *hostKey.Load()
	return access{host, ended}, nil
}

// clientConfig offers what both Go and the user's settings allow. Go's order
// puts the post-quantum key exchange and the ciphers done in hardware first.
func (d *Dialer) clientConfig(r *route) (*ssh.ClientConfig, error) {
	secure, legacy := ssh.SupportedAlgorithms(), ssh.InsecureAlgorithms()
	exchanges := slices.Clone(r.algorithms.KeyExchanges)
	if slices.Contains(exchanges, "curve25519-sha256@libssh.org") {
		exchanges = append(exchanges, ssh.KeyExchangeCurve25519)
	}
	// An ssh too old to list ML-KEM lists sntrup761 instead, which Go lacks.
	if slices.ContainsFunc(exchanges, func(name string) bool { return strings.HasPrefix(name, "sntrup761") }) {
		exchanges = append(exchanges, ssh.KeyExchangeMLKEM768X25519)
	}
	config := &ssh.ClientConfig{User: r.user}
	config.KeyExchanges = onlyAmong(slices.Concat(secure.KeyExchanges, legacy.KeyExchanges), exchanges)
	config.Ciphers = onlyAmong(slices.Concat(secure.Ciphers, legacy.Ciphers), r.algorithms.Ciphers)
	config.MACs = onlyAmong(slices.Concat(secure.MACs, legacy.MACs), r.algorithms.MACs)
	config.HostKeyAlgorithms, _ = d.known.Prefer(r.knownHost(),
		onlyAmong(r.algorithms.HostKeys, slices.Concat(secure.HostKeys, legacy.HostKeys)))
	if min(len(config.KeyExchanges), len(config.Ciphers), len(config.MACs), len(config.HostKeyAlgorithms)) == 0 {
		return nil, &handOver{reason: "the algorithms in the ssh config"}
	}
	config.BannerCallback = func(banner string) error {
		d.logf(r, "banner: %s", printable(strings.TrimSpace(banner)))
		return nil
	}
	return config, nil
}

func onlyAmong(names, allowed []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !slices.Contains(allowed, name) })
}
