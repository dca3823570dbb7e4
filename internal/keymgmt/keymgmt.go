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

// HostKeys tells how the keys of a Report stand on a host, and what was changed there.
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

// An operation is one command on fleet's keys.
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
	err = work(run)
	if hint.IsUsage(err) {
		return Report{}, err
	}
	return run.report(ctx), err
}

func (op *operation) add(ctx context.Context, added []*hosts.Host) {
	for _, h := range added {
		op.states = append(op.states, &hostState{Host: h, store: op.store, dryRun: op.dryRun, keyStates: map[string]State{}})
	}
	op.forEach(func(s *hostState) error { return s.findRecord(ctx) })
}

// forEach runs work on the hosts where nothing has failed yet.
func (op *operation) forEach(work func(*hostState) error) {
	all := make([]*hosts.Host, len(op.states))
	for i, s := range op.states {
		all[i] = s.Host
	}
	op.pool.Subset(all).ForEach(all, func(i int, _ *hosts.Host) error {
		s := op.states[i]
		if s.err == nil {
			s.err = work(s)
		}
		return s.err
	})
}

// otherRegistered returns the registrations that are none of the hosts.
func (op *operation) otherRegistered() []keys.Registration {
	here := map[string]bool{}
	for _, s := range op.states {
		here[s.record.Address] = true
	}
	return slices.DeleteFunc(op.store.Registrations(), func(other keys.Registration) bool { return here[other.Address] })
}

func (op *operation) report(ctx context.Context) Report {
	report := Report{Current: op.store.Current, Next: op.store.Next, Old: op.store.Old}
	for _, s := range op.states {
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
	for _, other := range op.otherRegistered() {
		report.Elsewhere = append(report.Elsewhere, other.Name)
	}
	return report
}

func (op *operation) requireKey() error {
	if op.store.Current != nil {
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
	return withKeys(ctx, pool, options.DryRun, func(op *operation) error {
		current := op.store.Current
		switch {
		case current == nil && !op.dryRun:
			if err := op.store.Create(cmp.Or(options.Type, keys.Ed25519)); err != nil {
				return err
			}
		case current != nil && options.Type != "" && options.Type != current.Type():
			return hint.Usage(fmt.Errorf("fleet has a key already, of type %s", current.Type()),
				"replace it: fleet on SET keys rotate --type %s", options.Type)
		}
		op.forEach(func(s *hostState) error { return s.setUp(ctx) })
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
	return withKeys(ctx, pool, true, func(op *operation) error {
		op.forEach(func(s *hostState) error { return s.check(ctx) })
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
