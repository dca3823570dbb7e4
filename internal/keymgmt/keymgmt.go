// Package keymgmt registers, rotates and revokes fleet's key on many hosts, and lets hosts log in to each other.
package keymgmt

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

// A State is how one of fleet's keys stands on a host. It is "" when that is not known.
type State string

// The states of a key.
const (
	Works   State = "works"   // it has just logged in alone
	Listed  State = "listed"  // it is in authorized_keys, and was not tried
	Refused State = "refused" // it is in authorized_keys, and does not log in
	Absent  State = "absent"
)

// HostKeys tells how the keys of a KeyReport stand on a host, and what was changed there.
type HostKeys struct {
	Current, Next, Old State
	Added, Removed     bool
}

// A Report is the outcome of a command on fleet's own keys.
type Report struct {
	// The keypairs as they are afterwards; see keys.Store.
	Current, Next, Old *keys.Pair
	Hosts              []hosts.Result[HostKeys]
	// Elsewhere names the registered hosts that were not worked on.
	Elsewhere []string
}

// A operation is one command on fleet's keys.
type operation struct {
	store  *keys.Store
	dryRun bool
	pool   *hosts.Pool
	states []*hostState
}

// withKeys runs work, and reports on the hosts whether or not it fails.
func withKeys(ctx context.Context, pool *hosts.Pool, readOnly bool, work func(*operation) error) (Report, error) {
	open := keys.Edit
	if readOnly {
		open = keys.Load
	}
	store, err := open()
	if err != nil {
		return Report{}, err
	}
	defer store.Close()
	run := &operation{store: store, dryRun: readOnly, pool: pool}
	run.add(ctx, pool.Hosts)
	if err = work(run); hint.IsUsage(err) {
		return Report{}, err
	}
	return run.report(ctx), err
}

func (r *operation) add(ctx context.Context, added []*hosts.Host) {
	for _, h := range added {
		r.states = append(r.states, &hostState{Host: h, store: r.store, dryRun: r.dryRun, keyStates: map[string]State{}})
	}
	r.forEach(func(s *hostState) error { return s.findRecord(ctx) })
}

// forEach runs work on the sites where nothing has failed yet.
func (r *operation) forEach(work func(*hostState) error) {
	all := make([]*hosts.Host, len(r.states))
	for i, s := range r.states {
		all[i] = s.Host
	}
	r.pool.Subset(all).ForEach(all, func(i int, _ *hosts.Host) error {
		s := r.states[i]
		if s.err == nil {
			s.err = work(s)
		}
		return s.err
	})
}

// otherRegistered returns the registrations that are none of the sites.
func (r *operation) otherRegistered() []keys.Registration {
	here := map[string]bool{}
	for _, s := range r.states {
		here[s.record.Address] = true
	}
	return slices.DeleteFunc(r.store.Registrations(), func(other keys.Registration) bool { return here[other.Address] })
}

func (r *operation) report(ctx context.Context) Report {
	report := Report{Current: r.store.Current, Next: r.store.Next, Old: r.store.Old}
	for _, s := range r.states {
		state := func(pair *keys.Pair) State {
			if pair == nil {
				return ""
			}
			return s.keyStates[keys.Text(pair.Public)]
		}
		s.report.Current = state(report.Current)
		s.report.Next = state(report.Next)
		s.report.Old = state(report.Old)
		report.Hosts = append(report.Hosts, hosts.ResultOf(ctx, s.Host, s.report, s.err))
	}
	for _, other := range r.otherRegistered() {
		report.Elsewhere = append(report.Elsewhere, other.Name)
	}
	return report
}

func (r *operation) requireKey() error {
	if r.store.Current != nil {
		return nil
	}
	return hint.Usage(errors.New("fleet has no key yet"), "make and register one: fleet on SET keys setup")
}

// SetupOptions steer Setup.
type SetupOptions struct {
	Type   keys.Type // of the keypair, if there is none yet; "" for ed25519
	DryRun bool
}

// Setup makes fleet's keypair if there is none, registers it on every host
// by whatever login works, and proves it by logging in with that key alone.
func Setup(ctx context.Context, pool *hosts.Pool, options SetupOptions) (Report, error) {
	if !slices.ContainsFunc(pool.Hosts, func(h *hosts.Host) bool { return !h.Target.IsLocal() }) {
		return Report{}, hint.Usage(errLocalNeedsNoKey, "name hosts: fleet on gpu1,gpu2 keys setup")
	}
	return withKeys(ctx, pool, options.DryRun, func(r *operation) error {
		switch current := r.store.Current; {
		case current == nil && !r.dryRun:
			if err := r.store.Create(cmp.Or(options.Type, keys.Ed25519)); err != nil {
				return err
			}
		case current != nil && options.Type != "" && options.Type != current.Type():
			return hint.Usage(fmt.Errorf("fleet has a key already, of type %s", current.Type()),
				"replace it: fleet on SET keys rotate --type %s", options.Type)
		}
		r.forEach(func(s *hostState) error { return s.setUp(ctx) })
		return nil
	})
}

func (s *hostState) setUp(ctx context.Context) error {
	if err := s.inspect(ctx); err != nil {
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

// Status tells on which hosts fleet's keys log in. It changes nothing.
func Status(ctx context.Context, pool *hosts.Pool) (Report, error) {
	return withKeys(ctx, pool, true, func(r *operation) error {
		r.forEach(func(s *hostState) error { return s.check(ctx) })
		return nil
	})
}

func (s *hostState) check(ctx context.Context) error {
	hadKeys := slices.ContainsFunc(slices.Collect(maps.Values(s.record.Keys)), func(p keys.Placement) bool { return p.Proven })
	err := s.inspect(ctx)
	if err != nil {
		return err
	}
	if hadKeys && len(s.record.Keys) == 0 {
		s.Warn("fleet's key was registered here, and has been taken out: 'fleet keys setup' puts it back")
	}
	for _, pair := range s.store.Pairs() {
		if s.keyStates[keys.Text(pair.Public)] == Listed {
			err = cmp.Or(err, s.verifyLogin(ctx, pair))
		}
	}
	return err
}
