package keymgmt

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/keys"
	"github.com/fleet/fleet/remote"
)

// RevokeOptions steer Revoke.
type RevokeOptions struct {
	// Force removes the keys even where that may leave no way to log in.
	Force bool
	// Forget only takes the hosts off the record, without connecting.
	Forget bool
	DryRun bool
}

// Revoke takes fleet's keys off the hosts, each through a login that does
// not depend on them. The keypair stays on this machine.
func Revoke(ctx context.Context, pool *hosts.Pool, options RevokeOptions) (Report, error) {
	return withKeys(ctx, pool, options.DryRun, func(op *operation) error {
		if options.Forget {
			op.forEach(func(s *hostState) error { return s.forget() })
			return nil
		}
		if len(op.store.Registrations()) == 0 {
			if err := op.requireKey(); err != nil {
				return err
			}
		}
		alone := op.unsharedHosts()
		op.forEach(func(s *hostState) error {
			if err := s.inspectRegistered(ctx); err != nil {
				return err
			}
			if !options.Force {
				if err := s.loginWithoutKey(ctx); err != nil {
					return err
				}
			}
			if alone[s] {
				return s.revoke(ctx)
			}
			return nil
		})
		keeping := op.hostsKeepingKeys()
		op.forEach(func(s *hostState) error {
			if alone[s] {
				return nil
			}
			if err := s.checkSharedFile(keeping, options.Force); err != nil {
				return err
			}
			return s.revoke(ctx)
		})
		return nil
	})
}

// unsharedHosts returns the hosts whose authorized_keys serves no other
// host. They need not wait to hear how the others fare.
func (op *operation) unsharedHosts() map[*hostState]bool {
	registered := op.store.Registrations()
	alone := map[*hostState]bool{}
	for _, s := range op.states {
		if s.err != nil {
			continue
		}
		if len(s.record.Keys) == 0 {
			return nil // only a look can tell whose file it reads
		}
		alone[s] = !slices.ContainsFunc(registered, func(other keys.Registration) bool {
			return other.Address != s.record.Address && s.record.SharesFileWith(other)
		})
	}
	return alone
}

func (s *hostState) revoke(ctx context.Context) error {
	if _, err := s.Dial(ctx); err != nil {
		return err
	}
	return s.remove(ctx, slices.Collect(maps.Keys(s.record.Keys)))
}

func (s *hostState) forget() error {
	for _, other := range s.store.Registrations() {
		if other.Address == s.record.Address || isNameOf(s.Target, other) && other.User == s.record.User && other.Port == s.record.Port {
			other.Keys = nil
			s.report.Removed = true
			if err := s.store.Register(other); err != nil {
				return err
			}
		}
	}
	if !s.report.Removed {
		return hosts.Skip(hint.With(errors.New("it is not on record"), "'fleet keys status' lists the hosts that are"))
	}
	s.Warn("the key stays in its authorized_keys, and no rotation will bring it the next one")
	return nil
}

func (s *hostState) loginWithoutKey(ctx context.Context) error {
	s.Step("check", "another login")
	err := s.switchLogin(ctx, func() (*remote.Conn, error) {
		return s.Pool.Dialer.DialWith(ctx, s.Target, remote.DialOptions{WithoutOwnKey: true})
	})
	if !isRefusal(err) {
		return err
	}
	return hint.With(errors.New("the key stays, since nothing else logs in: "+err.Error()),
		"add another key with ssh-copy-id, or run this on a terminal to give a password; --force removes it all the same")
}

// hostsKeepingKeys returns the registered hosts that are to keep their keys.
func (op *operation) hostsKeepingKeys() []keys.Registration {
	keeping := op.otherRegistered()
	for _, s := range op.states {
		if s.err != nil {
			keeping = append(keeping, s.record)
		}
	}
	return keeping
}

// checkSharedFile refuses to take the keys out of a file that a host which keeps them also reads.
func (s *hostState) checkSharedFile(keeping []keys.Registration, force bool) error {
	var sharers []string
	for _, other := range keeping {
		if s.record.SharesFileWith(other) {
			sharers = append(sharers, other.Name)
		}
	}
	switch {
	case len(sharers) == 0:
		return nil
	case force:
		s.Warn("it shares authorized_keys with " + joinNames(sharers) + ", where the key goes too")
		return nil
	}
	return hint.With(fmt.Errorf("the key stays, since the same authorized_keys serves %s", joinNames(sharers)),
		"revoke it on all of them at once, each with another login that works; --force removes it all the same")
}
