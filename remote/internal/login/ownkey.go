package login

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/keys"
)

// A KeyChoice departs from the usual login, for a host but not for its jump hosts.
// Either field makes a new login, even if an earlier one was refused.
type KeyChoice struct {
	Only       *keys.Pair // nothing else may pass the login's first step
	WithoutOwn bool       // fleet's own keys are not offered
}

func (c KeyChoice) usual() bool { return c == KeyChoice{} }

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
	if r.choice.Only != nil {
		return []*keys.Pair{r.choice.Only}, nil
	}
	if r.choice.WithoutOwn {
		return nil, nil
	}
	store := d.ownKeys()
	placements := store.Placements(r.LoginAddress())
	if len(placements) == 0 {
		for _, earlier := range store.Registrations() {
			if earlier.Host == r.host && earlier.User == r.User && earlier.Port == r.request.Port {
				placements = earlier.Keys // Its HostName or its route has changed.
			}
		}
	}
	for _, pair := range store.Pairs() {
		placement, placed := placements[keys.Text(pair.Public)]
		switch {
		case placement.Proven:
			first = append(first, pair)
		case placed || !r.IdentitiesOnly:
			last = append(last, pair)
		}
	}
	return first, last
}

func (k *keyring) fromPairs(pairs []*keys.Pair) []identity {
	var identities []identity
	for _, pair := range pairs {
		// Not by its path, where a rotation puts another key.
		file := k.dialer.keyFiles.Get(keys.Text(pair.Public))
		if key, _, ok := k.fromKeyFile(file, pair.Path); ok && sameKey(key.public, pair.Public) {
			identities = append(identities, key)
		}
	}
	return identities
}

// sortKeys fills the login's three lists of keys, with no key in two of them.
func (a *auth) sortKeys() {
	first, last := a.dialer.ownKeysFor(a.route)
	barred := first
	if a.route.choice.WithoutOwn {
		barred = a.dialer.ownKeys().Pairs()
	}
	a.untried = slices.DeleteFunc(a.keyring.identities(), func(key identity) bool {
		return slices.ContainsFunc(barred, func(pair *keys.Pair) bool { return sameKey(pair.Public, key.public) })
	})
	last = slices.DeleteFunc(last, func(pair *keys.Pair) bool {
		return slices.ContainsFunc(a.untried, func(key identity) bool { return sameKey(pair.Public, key.public) })
	})
	a.ownFirst, a.ownLast = a.keyring.fromPairs(first), a.keyring.fromPairs(last)
}

// An ownKeyWastedError is a login whose tries ran out after fleet's key had used up one.
type ownKeyWastedError struct{ error }

func (c ownKeyWastedError) Unwrap() error { return c.error }

// ownKeyOptions are the ssh program's options for fleet's keys. They go before all others, and so win.
func (d *Dialer) ownKeyOptions(r *route) []string {
	var options []string
	identityFile := func(path string) { options = append(options, `IdentityFile="`+path+`"`) }
	first, _ := d.ownKeysFor(r)
	for _, pair := range first {
		identityFile(strings.ReplaceAll(pair.Path, "%", "%%"))
	}
	if len(first) > 0 && r.choice.usual() && areDefaultKeyFiles(r.IdentityFiles) {
		for _, path := range r.IdentityFiles { // Naming one file drops the default ones.
			identityFile(path)
		}
	}
	if r.choice.Only != nil {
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
	case r.choice.Only != nil && !accepted(r.choice.Only):
		err = fmt.Errorf("the login as %s did not take %s", r.User, r.choice.Only.Path)
	case r.choice.WithoutOwn && slices.ContainsFunc(d.ownKeys().Pairs(), accepted):
		err = errors.New("ssh logs in with fleet's key, which its config or the agent gives it")
	default:
		return nil
	}
	return hint.With(refusedError{err}, "see which keys ssh offers: %s", d.sshCommand(r, "-v"))
}
