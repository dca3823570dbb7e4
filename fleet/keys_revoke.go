package fleet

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

// RevokeOptions steer RevokeKeys.
type RevokeOptions struct {
	// Force removes the keys even where that may leave no way to log in.
	Force bool
	// Forget only takes the hosts off the record, without connecting.
	Forget bool
	DryRun bool
}

// RevokeKeys takes fleet's keys off the hosts, each through a login that does
// not depend on them. The keypair stays on this machine.
func (f *Fleet) RevokeKeys(ctx context.Context, options RevokeOptions) (KeyReport, error) {
	return f.withKeys(ctx, options.DryRun, func(r *keyRun) error {
		if options.Forget {
			r.each(func(s *keySite) error { return s.forget() })
			return nil
		}
		if len(r.store.Registrations()) == 0 {
			if err := r.needKey(); err != nil {
				return err
			}
		}
		alone := r.knownToShareNothing()
		r.each(func(s *keySite) error {
			if err := s.lookForKeys(ctx); err != nil {
				return err
			}
			if !options.Force {
				if err := s.logInOtherwise(ctx); err != nil {
					return err
				}
			}
			if alone[s] {
				return s.revoke(ctx)
			}
			return nil
		})
		keeping := r.keeping()
		r.each(func(s *keySite) error {
			if alone[s] {
				return nil
			}
			if err := s.spareSharers(keeping, options.Force); err != nil {
				return err
			}
			return s.revoke(ctx)
		})
		return nil
	})
}

// knownToShareNothing returns the sites whose authorized_keys serves no other
// host. They need not wait to hear how the others fare.
func (r *keyRun) knownToShareNothing() map[*keySite]bool {
	registered := r.store.Registrations()
	alone := map[*keySite]bool{}
	for _, s := range r.sites {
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

func (s *keySite) revoke(ctx context.Context) error {
	if _, err := s.Dial(ctx); err != nil {
		return err
	}
	return s.remove(ctx, slices.Collect(maps.Keys(s.record.Keys)))
}

func (s *keySite) forget() error {
	for _, other := range s.store.Registrations() {
		if other.Address == s.record.Address || isNameOf(s.Target, other) && other.User == s.record.User && other.Port == s.record.Port {
			other.Keys, s.report.Removed = nil, true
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

func (s *keySite) logInOtherwise(ctx context.Context) error {
	s.Step("check", "another login")
	err := s.switchLogin(ctx, func() (*remote.Conn, error) { return s.Pool.Dialer.DialWithoutOwnKey(ctx, s.Target) })
	if !isRefusal(err) {
		return err
	}
	return hint.With(errors.New("the key stays, since nothing else logs in: "+err.Error()),
		"add another key with ssh-copy-id, or run this on a terminal to give a password; --force removes it all the same")
}

// keeping returns the registered hosts that are to keep their keys.
func (r *keyRun) keeping() []keys.Registration {
	keeping := r.elsewhere()
	for _, s := range r.sites {
		if s.err != nil {
			keeping = append(keeping, s.record)
		}
	}
	return keeping
}

// spareSharers refuses to take the keys out of a file that a host which keeps them also reads.
func (s *keySite) spareSharers(keeping []keys.Registration, force bool) error {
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
		s.Warn("it shares authorized_keys with " + someOf(sharers) + ", where the key goes too")
		return nil
	}
	return hint.With(fmt.Errorf("the key stays, since the same authorized_keys serves %s", someOf(sharers)),
		"revoke it on all of them at once, each with another login that works; --force removes it all the same")
}
