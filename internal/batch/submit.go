package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/fleet/fleet/internal/disk"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/lists"
	"github.com/fleet/fleet/internal/spool"
	"github.com/fleet/fleet/remote"
)

// submit prepares the hosts, and gives a transfer to each task that has none.
func (b *batch) submit(ctx context.Context) error {
	var undealt []*task
	needsCode := false
	if b.file.submission != nil { // its last folder may have been written to, or cleaned
		b.code.distinguish(strconv.Itoa(b.planLocation.Round), strconv.Itoa(b.ledger.assignments()))
	}
	for _, t := range b.tasks {
		a := b.ledger.last(t.id)
		switch {
		case t.isDoneAtHome():
		case b.isToBeDealt(a):
			undealt = append(undealt, t)
			needsCode = true
		case a.is(spool.Cancelled), b.RetryFailed && a.is(spool.Failed, spool.Lost, spool.Stopped):
			t.again = a
			needsCode = true
		case a != nil && !a.is(spool.Done) && a.Entry.CodeID == b.code.codeID:
			mayMove := a.record == nil || a.is(spool.Queued, spool.Running) || b.file.Retries > 0
			needsCode = needsCode || mayMove
		}
	}
	if err := b.acceptCode(slices.Concat(undealt, b.cancelledWithoutCode()), b.describe); err != nil {
		return err
	}
	b.needsCode = needsCode
	for _, s := range b.batchHosts {
		s.planResume()
	}
	b.prepareHosts(ctx)
	if err := context.Cause(ctx); err != nil {
		return err
	}
	return b.deal(ctx, undealt)
}

// isToBeDealt reports whether a task, whose last assignment is given or nil, needs a line of the plan.
func (b *batch) isToBeDealt(last *assignment) bool {
	if last != nil {
		return b.RetryFailed && b.isGone(last.To)
	}
	return b.doubt == "" || b.RetryFailed && b.isGone(b.planLocation.PlanHost)
}

// cancelledWithoutCode returns the tasks that a resume can start only with today's code, as after a clean.
func (b *batch) cancelledWithoutCode() []*task {
	return lists.Filter(b.tasks, func(t *task) bool {
		hasItsCode := func(s *batchHost) bool { return s.isAble() && s.has(t.again.Entry.CodeID) }
		return t.again.is(spool.Cancelled) && !slices.ContainsFunc(b.batchHosts, hasItsCode)
	})
}

func (b *batch) deal(ctx context.Context, tasks []*task) (err error) {
	var transfers []spool.Transfer
	b.change(func() { transfers, err = b.makeTransfers(tasks) })
	if err != nil || len(transfers) == 0 || b.DryRun {
		return err
	}
	return b.record(ctx, transfers)
}

// makeTransfers needs the batch's lock.
func (b *batch) makeTransfers(tasks []*task) ([]spool.Transfer, error) {
	// Assignments on a spool that is gone may have been handed on in ways that nobody knows any more.
	const pastUnknown = 1000
	var (
		transfers []spool.Transfer
		left      []*task
	)
	dealer := b.newDealer()
	for _, t := range tasks {
		last := b.ledger.last(t.id)
		if !b.isToBeDealt(last) {
			continue // another client has dealt it while the hosts were prepared
		}
		to := dealer.pick(t, b.code.codeID)
		if to == nil {
			left = append(left, t)
			continue
		}
		entry := spool.Entry{Order: t.order, Task: t.id, CodeID: b.code.codeID}
		if last != nil {
			entry.Seq = last.Entry.Seq + pastUnknown
		}
		transfers = append(transfers, spool.Transfer{Entry: entry, To: to.location()})
		if b.DryRun {
			t.planned = to.target.Name
		}
	}
	hasBegun := slices.ContainsFunc(b.tasks, func(t *task) bool { return b.ledger.last(t.id) != nil })
	if len(left) > 0 && len(transfers) == 0 && !hasBegun {
		return nil, b.noHost(left[0])
	}
	if len(left) > 0 {
		warning := fmt.Sprintf("no host can take %d of the tasks, such as %s", len(left), left[0].name)
		if i := slices.IndexFunc(b.batchHosts, func(s *batchHost) bool { return s.barsTask(left[0].taskDef) }); i >= 0 {
			warning += "; " + b.batchHosts[i].target.Name + ": " + b.batchHosts[i].ruleAgainst(left[0].taskDef)
		}
		b.Observer.Warn(warning)
	}
	return transfers, nil
}

// record puts transfers in the plan, and learns which count: another client's may have come first.
func (b *batch) record(ctx context.Context, transfers []spool.Transfer) error {
	location := b.planLocation.PlanHost
	planHost := b.hostOf(location)
	if planHost == nil { // its spool may be a new one
		if i := slices.IndexFunc(b.batchHosts, func(s *batchHost) bool { return s.target.Name == location.Host }); i >= 0 {
			planHost = b.batchHosts[i]
		}
	}
	b.eachHost(func(s *batchHost) bool { return s != planHost && s.session != nil && s.full == nil }, func(s *batchHost) error {
		return s.ask(ctx, &spool.Orders{PlanLocation: &b.planLocation})
	})
	if planHost == nil || planHost.session == nil {
		return hint.With(&remote.UnreachableError{Err: fmt.Errorf("%s keeps the batch's plan, and does not answer", location.Host)},
			"run the command again when it does, or start anew with --fresh")
	}
	const transfersAtOnce = 2000
	for part := range slices.Chunk(transfers, transfersAtOnce) {
		orders := &spool.Orders{Plan: part}
		if planHost.full == nil {
			orders.PlanLocation = &b.planLocation
		}
		if err := planHost.ask(ctx, orders); err != nil {
			err = disk.Explain(ctx, planHost.host, err)
			planHost.drop(err)
			return fmt.Errorf("the tasks were not dealt: %w", err)
		}
	}
	return nil
}

// noHost tells why no host takes t.
func (b *batch) noHost(t *task) error {
	var reasons []string
	for _, s := range b.up() {
		if s.unfit == nil {
			reasons = append(reasons, s.target.Name+": "+cmp.Or(s.ruleAgainst(t.taskDef), s.whyUnable()))
		}
	}
	if len(reasons) == 0 {
		if up := b.up(); len(up) > 0 && !slices.ContainsFunc(up, func(s *batchHost) bool { return !hosts.LacksData(s.unfit) }) {
			return hosts.ErrNoData
		}
		if slices.ContainsFunc(b.batchHosts, func(s *batchHost) bool { return !remote.IsUnreachable(s.err) }) {
			return errors.New("no host can take the tasks")
		}
		return &remote.UnreachableError{Err: errors.New("no host answers")}
	}
	if slices.ContainsFunc(b.up(), func(s *batchHost) bool { return s.barsTask(t.taskDef) }) {
		return hint.With(fmt.Errorf("%w: no host would ever start a task\n%s", hosts.ErrNoFreeGPU, strings.Join(reasons, "\n")),
			"ask for less in gpus, share or timeout, or name other hosts")
	}
	return hint.With(fmt.Errorf("%w: no host has the cards that a task needs\n%s", hosts.ErrNoFreeGPU, strings.Join(reasons, "\n")),
		"check gpus, gpu_model and gpu_memory; tasks that need no card have gpus = 0")
}
