package remote

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/keys"
)

// A keyChoice departs from the usual login, for a host but not for its jump hosts.
type keyChoice struct {
	only       *keys.Pair
	withoutOwn bool
}

func (c keyChoice) usual() bool { return c == keyChoice{} }

// DialWithKey is Dial by a new login that only pair can begin: no ControlMaster,
// agent, other key or password stands in for it. Jump hosts are logged in to as
// usual. It goes ahead even if an earlier login was refused.
func (d *Dialer) DialWithKey(ctx context.Context, t Target, pair *keys.Pair) (*Conn, error) {
	return d.dialTarget(ctx, t, keyChoice{only: pair})
}

// DialWithoutOwnKey is Dial by a new login that does not use fleet's own keys,
// even if the agent or the ssh configuration has them.
func (d *Dialer) DialWithoutOwnKey(ctx context.Context, t Target) (*Conn, error) {
	return d.dialTarget(ctx, t, keyChoice{withoutOwn: true})
}

// Registration returns the way to t as the record of fleet's keys has it, with
// no keys. It does not connect.
func (d *Dialer) Registration(ctx context.Context, t Target) (keys.Registration, error) {
	s, err := d.resolve(ctx, d.requestFor(t))
	if err != nil {
		return keys.Registration{}, &UnreachableError{err}
	}
	config := d.options.ConfigFile
	if config != "" && config != "none" {
		config, err = filepath.Abs(config)
	}
	return keys.Registration{
		Address: s.loginAddress(), Name: t.Name, Host: t.Host, User: s.user, Port: t.Port, SSHConfig: config, Jump: d.options.Jump,
	}, err
}

// loginAddress has the route in it, since one address is another host behind another proxy.
func (s *settings) loginAddress() string {
	address := s.user + "@" + s.address()
	switch {
	case s.proxyJump != "":
		return address + " via " + s.expandTokens(s.proxyJump)
	case s.proxyCommand != "":
		return address + " via the ProxyCommand of " + s.alias
	}
	return address
}

func (d *Dialer) loadOwnKeys() *keys.Store {
	store, err := keys.Load()
	if err != nil {
		d.warn("%v", err)
	}
	return store
}

// ownKeysFor sorts fleet's keys for one login. sshd allows few tries, so only
// keys that have worked there come first, and the rest after all else has failed.
func (d *Dialer) ownKeysFor(r *route) (first, last []*keys.Pair) {
	if r.choice.only != nil {
		return []*keys.Pair{r.choice.only}, nil
	}
	if r.choice.withoutOwn {
		return nil, nil
	}
	store := d.ownKeys()
	placements := store.Placements(r.loginAddress())
	if len(placements) == 0 {
		for _, earlier := range store.Registrations() {
			if earlier.Host == r.host && earlier.User == r.user && earlier.Port == r.request.port {
				placements = earlier.Keys // Its HostName or its route has changed.
			}
		}
	}
	for _, pair := range store.Pairs() {
		switch placement, placed := placements[keys.Text(pair.Public)]; {
		case placement.Proven:
			first = append(first, pair)
		case placed || !r.identitiesOnly:
			last = append(last, pair)
		}
	}
	return first, last
}

func (k *keyring) fromPairs(pairs []*keys.Pair) []identity {
	var identities []identity
	for _, pair := range pairs {
		// Not by its path, where a rotation puts another key.
		file := k.dialer.keyFiles.get(keys.Text(pair.Public))
		if key, _, ok := k.fromKeyFile(file, pair.Path); ok && sameKey(key.public, pair.Public) {
			identities = append(identities, key)
		}
	}
	return identities
}

// sortKeys fills the login's three lists of keys, with no key in two of them.
func (l *login) sortKeys() {
	first, last := l.dialer.ownKeysFor(l.route)
	barred := first
	if l.route.choice.withoutOwn {
		barred = l.dialer.ownKeys().Pairs()
	}
	l.untried = slices.DeleteFunc(l.keyring.identities(), func(key identity) bool {
		return slices.ContainsFunc(barred, func(pair *keys.Pair) bool { return sameKey(pair.Public, key.public) })
	})
	last = slices.DeleteFunc(last, func(pair *keys.Pair) bool {
		return slices.ContainsFunc(l.untried, func(key identity) bool { return sameKey(pair.Public, key.public) })
	})
	l.ownFirst, l.ownLast = l.keyring.fromPairs(first), l.keyring.fromPairs(last)
}

// A crowdedOut is a login whose tries ran out after fleet's key had taken one.
type crowdedOut struct{ error }

func (c crowdedOut) Unwrap() error { return c.error }

// ownKeyOptions are the ssh program's options for fleet's keys. They go before all others, and so win.
func (d *Dialer) ownKeyOptions(r *route) []string {
	var options []string
	identityFile := func(path string) { options = append(options, `IdentityFile="`+path+`"`) }
	first, _ := d.ownKeysFor(r)
	for _, pair := range first {
		identityFile(strings.ReplaceAll(pair.Path, "%", "%%"))
	}
	if len(first) > 0 && r.choice.usual() && areDefaultKeyFiles(r.identityFiles) {
		for _, path := range r.identityFiles { // Naming one file drops the default ones.
			identityFile(path)
		}
	}
	if r.choice.only != nil {
		options = append(options, "IdentitiesOnly=yes", "IdentityAgent=none", "PKCS11Provider=none",
			"PubkeyAuthentication=yes", "PreferredAuthentications=publickey")
	}
	if !r.choice.usual() {
		options = append(options, "LogLevel=DEBUG1")
	}
	return options
}

// checkKeyChoice reads in ssh's log which key got in, since no option keeps ssh
// from the key files of its config.
func (d *Dialer) checkKeyChoice(r *route, log string) error {
	accepted := func(pair *keys.Pair) bool {
		for line := range strings.Lines(log) {
			if strings.Contains(line, "Server accepts key:") && strings.Contains(line, ssh.FingerprintSHA256(pair.Public)) {
				return true
			}
		}
		return false
	}
	var err error
	switch {
	case r.choice.only != nil && !accepted(r.choice.only):
		err = fmt.Errorf("the login as %s did not take %s", r.user, r.choice.only.Path)
	case r.choice.withoutOwn && slices.ContainsFunc(d.ownKeys().Pairs(), accepted):
		err = errors.New("ssh logs in with fleet's key, which its config or the agent gives it")
	default:
		return nil
	}
	return hint.With(refusal{err}, "see which keys ssh offers: %s", d.sshCommand(r, "-v"))
}
