package keymgmt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/lists"
	"github.com/fleet/fleet/keys"
	"github.com/fleet/fleet/remote"
)

// RotateOptions steer Rotate.
type RotateOptions struct {
	Type keys.Type // of the new keypair; "" for that of the old one
	// Exclude are sets of hosts that are left alone, even if the rotation must wait for them.
	Exclude []string
	// Cancel takes the new key of an unfinished rotation off the hosts again.
	Cancel bool
	DryRun bool
}

// Rotate replaces fleet's keypair on every host that has it, also on those
// that are not in pool. No host loses the old key before the new one has logged in
// on all. If it returns an error, calling it again goes on with the same rotation.
func Rotate(ctx context.Context, pool *hosts.Pool, options RotateOptions) (Report, error) {
	excluded, err := pool.Config.HostGroups().Expand(options.Exclude)
	if err != nil {
		return Report{}, err
	}
	return withKeys(ctx, pool, options.DryRun, func(op *operation) error {
		if err := op.beginRotation(options); err != nil {
			return err
		}
		own := len(op.states)
		for _, other := range op.addRegistered(ctx, excluded) {
			defer other.Close()
		}
		op.dropDuplicates(own)
		for _, s := range op.states[own:] {
			defer s.Disconnect()
		}
		if op.dryRun {
			op.forEach(func(s *hostState) error { return s.planRotation(ctx, options.Cancel) })
			return nil
		}
		return op.rotate(ctx)
	})
}

func (op *operation) beginRotation(options RotateOptions) error {
	if err := op.requireKey(); err != nil {
		return err
	}
	store := op.store
	underWay := store.Next != nil || store.Old != nil
	newest := store.Pairs()[0]
	switch {
	case options.Cancel && store.Next == nil:
		return hint.Usage(errors.New("no rotation is waiting with a new key"),
			"once the new key is in use, 'fleet keys rotate' takes the old one off the hosts")
	case underWay && options.Type != "" && options.Type != newest.Type():
		return hint.Usage(fmt.Errorf("a rotation to a key of type %s is under way", newest.Type()),
			"finish it with 'fleet keys rotate', or undo it with --cancel")
	case op.dryRun || underWay && !options.Cancel:
		return nil
	case options.Cancel:
		return store.Abandon()
	}
	return store.Create(cmp.Or(options.Type, store.Current.Type()))
}

// A route is the ssh config (-F) and jump hosts (-J) that a host was registered with.
type route struct{ config, jump string }

// addRegistered takes in the registered hosts that the pool lacks, each by its own route.
// It returns the pools to close afterwards.
func (op *operation) addRegistered(ctx context.Context, excluded []remote.Target) (opened []*hosts.Pool) {
	pools, taken := map[route]*hosts.Pool{}, map[string]bool{}
	for _, s := range op.states {
		taken[s.Target.Name] = true
		if s.record.Address != "" {
			pools[route{s.record.SSHConfig, s.record.Jump}] = op.pool
		}
	}
	var added []*hosts.Host
	for _, other := range op.otherRegistered() {
		if slices.ContainsFunc(excluded, func(t remote.Target) bool { return isNameOf(t, other) }) {
			continue
		}
		w := route{other.SSHConfig, other.Jump}
		if pools[w] == nil {
			options := op.pool.Options
			options.SSH.ConfigFile, options.SSH.Jump = w.config, w.jump
			pools[w] = hosts.New(op.pool.Config, nil, options)
			opened = append(opened, pools[w])
		}
		target := remote.Target{Name: other.Name, Host: other.Host, User: other.User, Port: other.Port}
		if taken[target.Name] {
			target.Name = other.Address
		}
		taken[target.Name] = true
		added = append(added, pools[w].NewHost(target))
	}
	op.add(ctx, added)
	return opened
}

// dropDuplicates drops each host from index first on that has the address of an earlier one.
func (op *operation) dropDuplicates(first int) {
	states, seen := op.states, map[string]bool{}
	op.states = nil
	for i, s := range states {
		if i < first || s.err != nil || !seen[s.record.Address] {
			op.states = append(op.states, s)
		}
		seen[s.record.Address] = true
	}
}

// isNameOf reports whether t is a way to write the name that r was registered under.
func isNameOf(t remote.Target, r keys.Registration) bool {
	return strings.EqualFold(t.Host, r.Host) && cmp.Or(t.User, r.User) == r.User && cmp.Or(t.Port, r.Port) == r.Port
}

func (op *operation) rotate(ctx context.Context) error {
	wanted := op.store.Pairs()[0]
	key := keys.Text(wanted.Public)
	op.forEach(func(s *hostState) error { return s.addKey(ctx, wanted) })
	lacking := op.waitingFor(func(placements map[string]keys.Placement) bool {
		return !placements[key].Proven && len(keysBesides(placements, key)) > 0
	})
	if len(lacking) > 0 || ctx.Err() != nil {
		return op.unfinished(lacking, "every host keeps its key until the new one works on")
	}
	if op.store.Next != nil {
		if err := op.store.Promote(); err != nil {
			return err
		}
	}
	op.forEach(func(s *hostState) error { return s.removeOldKeys(ctx) })
	holding := op.waitingFor(func(placements map[string]keys.Placement) bool { return len(keysBesides(placements, key)) > 0 })
	if len(holding) > 0 || ctx.Err() != nil {
		return op.unfinished(holding, "the key to keep works everywhere, but the other is still on")
	}
	return op.store.Retire()
}

func keysBesides(placements map[string]keys.Placement, key string) []string {
	return slices.DeleteFunc(slices.Collect(maps.Keys(placements)), func(other string) bool { return other == key })
}

// waitingFor names the registered hosts that are behind, and the hosts that may
// be because they are not on record and could not be looked at.
func (op *operation) waitingFor(behind func(map[string]keys.Placement) bool) (names []string) {
	for _, s := range op.states {
		placements := op.store.Placements(s.record.Address)
		if status := hosts.StatusOf(s.err); behind(placements) || len(placements) == 0 && status != hosts.OK && status != hosts.Skipped {
			names = append(names, s.Target.Name)
		}
	}
	for _, other := range op.otherRegistered() {
		if behind(other.Keys) {
			names = append(names, other.Name)
		}
	}
	return names
}

func (op *operation) unfinished(names []string, why string) error {
	if len(names) == 0 {
		return hosts.ErrInterrupted
	}
	err := fmt.Errorf("the rotation is not finished: %s %s", why, joinNames(names))
	next := "run this again to finish it"
	if op.store.Next != nil {
		next += ", or with --cancel to undo it"
	}
	for _, s := range op.states {
		if remote.IsUnreachable(s.err) {
			return &remote.UnreachableError{Err: hint.With(err,
				"%s; if a host is gone for good: fleet on %s keys revoke --forget", next, strings.Fields(s.Target.Name)[0])}
		}
	}
	return hint.With(err, "%s", next)
}

func joinNames(names []string) string { return lists.JoinFirst(names, 8) }

// inspectRegistered is inspect, but skips a host that has no key of fleet's.
func (s *hostState) inspectRegistered(ctx context.Context) error {
	if err := s.inspect(ctx); err != nil {
		return err
	}
	if err := s.store.Register(s.record); err != nil || len(s.record.Keys) > 0 {
		return err
	}
	return hosts.Skip(hint.With(errors.New("fleet's key is not registered here"), "'fleet keys setup' registers it"))
}

func (s *hostState) addKey(ctx context.Context, wanted *keys.Pair) error {
	if err := s.inspectRegistered(ctx); err != nil {
		return err
	}
	return s.install(ctx, wanted)
}

// removeOldKeys removes the other keys through a login by the one that stays.
func (s *hostState) removeOldKeys(ctx context.Context) error {
	unwanted := keysBesides(s.record.Keys, keys.Text(s.store.Current.Public))
	if len(unwanted) == 0 {
		return nil
	}
	if s.Conn == nil { // or else it is the one that install proved the key with
		if err := s.verifyLogin(ctx, s.store.Current); err != nil {
			return err
		}
	}
	return s.remove(ctx, unwanted)
}

func (s *hostState) planRotation(ctx context.Context, cancel bool) error {
	if err := s.inspectRegistered(ctx); err != nil {
		return err
	}
	wanted := s.store.Next
	if cancel || s.store.Old != nil {
		wanted = s.store.Current
	}
	var key string // of a pair that is not made yet
	if wanted != nil {
		key = keys.Text(wanted.Public)
	}
	_, placed := s.record.Keys[key]
	s.report.Added = !placed
	s.report.Removed = len(keysBesides(s.record.Keys, key)) > 0
	return nil
}
