package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/keys"
)

// A KeyState is how one of fleet's keys stands on a host. It is "" when that is not known.
type KeyState string

// The states of a key.
const (
	KeyWorks   KeyState = "works"   // it has just logged in alone
	KeyListed  KeyState = "listed"  // it is in authorized_keys, and was not tried
	KeyRefused KeyState = "refused" // it is in authorized_keys, and does not log in
	KeyAbsent  KeyState = "absent"
)

// HostKeys tells how the keys of a KeyReport stand on a host, and what was changed there.
type HostKeys struct {
	Current, Next, Old KeyState
	Added, Removed     bool
}

// A KeyReport is the outcome of a command on fleet's own keys.
type KeyReport struct {
	// The keypairs as they are afterwards; see keys.Store.
	Current, Next, Old *keys.Pair
	Hosts              []Result[HostKeys]
	// Elsewhere names the registered hosts that were not worked on.
	Elsewhere []string
}

// A keyRun is one command on fleet's keys.
type keyRun struct {
	store  *keys.Store
	dryRun bool
	fleet  *Fleet // of all the sites
	sites  []*keySite
}

// withKeys runs work, and reports on the hosts whether or not it fails.
func (f *Fleet) withKeys(ctx context.Context, readOnly bool, work func(*keyRun) error) (KeyReport, error) {
	open := keys.Edit
	if readOnly {
		open = keys.Load
	}
	store, err := open()
	if err != nil {
		return KeyReport{}, err
	}
	defer store.Close()
	run := &keyRun{store: store, dryRun: readOnly, fleet: &Fleet{f.pool.Subset(nil)}}
	run.add(ctx, f.pool.Hosts)
	if err = work(run); hint.IsUsage(err) {
		return KeyReport{}, err
	}
	return run.report(ctx), err
}

func (r *keyRun) add(ctx context.Context, added []*hosts.Host) {
	for _, h := range added {
		r.sites = append(r.sites, &keySite{Host: h, store: r.store, dryRun: r.dryRun, states: map[string]KeyState{}})
	}
	r.fleet.pool.Hosts = slices.Concat(r.fleet.pool.Hosts, added)
	r.each(func(s *keySite) error { return s.locate(ctx) })
}

// each runs work on the sites where nothing has failed yet.
func (r *keyRun) each(work func(*keySite) error) {
	r.fleet.pool.ForEach(r.fleet.pool.Hosts, func(i int, _ *hosts.Host) error {
		s := r.sites[i]
		if s.err == nil {
			s.err = work(s)
		}
		return s.err
	})
}

// elsewhere returns the registrations that are none of the sites.
func (r *keyRun) elsewhere() []keys.Registration {
	here := map[string]bool{}
	for _, s := range r.sites {
		here[s.record.Address] = true
	}
	return slices.DeleteFunc(r.store.Registrations(), func(other keys.Registration) bool { return here[other.Address] })
}

func (r *keyRun) report(ctx context.Context) KeyReport {
	report := KeyReport{Current: r.store.Current, Next: r.store.Next, Old: r.store.Old}
	for _, s := range r.sites {
		state := func(pair *keys.Pair) KeyState {
			if pair == nil {
				return ""
			}
			return s.states[keys.Text(pair.Public)]
		}
		s.report.Current, s.report.Next, s.report.Old = state(report.Current), state(report.Next), state(report.Old)
		report.Hosts = append(report.Hosts, hosts.ResultOf(ctx, s.Host, s.report, s.err))
	}
	for _, other := range r.elsewhere() {
		report.Elsewhere = append(report.Elsewhere, other.Name)
	}
	return report
}

func (r *keyRun) needKey() error {
	if r.store.Current != nil {
		return nil
	}
	return hint.Usage(errors.New("fleet has no key yet"), "make and register one: fleet on SET keys setup")
}

// SetupOptions steer SetupKeys.
type SetupOptions struct {
	Type   keys.Type // of the keypair, if there is none yet; "" for ed25519
	DryRun bool
}

// SetupKeys makes fleet's keypair if there is none, registers it on every host
// by whatever login works, and proves it by logging in with that key alone.
func (f *Fleet) SetupKeys(ctx context.Context, options SetupOptions) (KeyReport, error) {
	if !slices.ContainsFunc(f.pool.Hosts, func(h *hosts.Host) bool { return !h.Target.IsLocal() }) {
		return KeyReport{}, hint.Usage(errLocalNeedsNoKey, "name hosts: fleet on gpu1,gpu2 keys setup")
	}
	return f.withKeys(ctx, options.DryRun, func(r *keyRun) error {
		switch current := r.store.Current; {
		case current == nil && !r.dryRun:
			if err := r.store.Create(cmp.Or(options.Type, keys.Ed25519)); err != nil {
				return err
			}
		case current != nil && options.Type != "" && options.Type != current.Type():
			return hint.Usage(fmt.Errorf("fleet has a key already, of type %s", current.Type()), "replace it: fleet on SET keys rotate --type %s", options.Type)
		}
		r.each(func(s *keySite) error { return s.setUp(ctx) })
		return nil
	})
}

func (s *keySite) setUp(ctx context.Context) error {
	if err := s.look(ctx); err != nil {
		return err
	}
	if s.store.Current == nil { // in a dry run
		s.report.Added = true
		return nil
	}
	if err := s.install(ctx, s.store.Current); err != nil || s.store.Next == nil {
		return err
	}
	return s.install(ctx, s.store.Next)
}

// KeyStatus tells on which hosts fleet's keys log in. It changes nothing.
func (f *Fleet) KeyStatus(ctx context.Context) (KeyReport, error) {
	return f.withKeys(ctx, true, func(r *keyRun) error {
		r.each(func(s *keySite) error { return s.check(ctx) })
		return nil
	})
}

func (s *keySite) check(ctx context.Context) error {
	hadKeys := slices.ContainsFunc(slices.Collect(maps.Values(s.record.Keys)), func(p keys.Placement) bool { return p.Proven })
	err := s.look(ctx)
	if err != nil {
		return err
	}
	if hadKeys && len(s.record.Keys) == 0 {
		s.Warn("fleet's key was registered here, and has been taken out: 'fleet keys setup' puts it back")
	}
	for _, pair := range s.store.Pairs() {
		if s.states[keys.Text(pair.Public)] == KeyListed {
			err = cmp.Or(err, s.prove(ctx, pair))
		}
	}
	return err
}
