package batch

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/lists"
	"github.com/fleet/fleet/internal/spool"
	"github.com/fleet/fleet/internal/straggler"
	"github.com/fleet/fleet/remote"
)

// errLate is a host's error from when the batch went ahead without it until it has been tried again.
var errLate = &remote.UnreachableError{Err: errors.New("it had not answered when others had")}

const (
	// joinTime is how long a client that is to detach stays to move tasks to a host that came late, or off one that is blocked.
	joinTime = 3 * slowPoll
	// newBatchGrace is how long silent hosts are waited for while nothing shows that the batch has begun, since it may have
	// there. It outlasts the default time-outs of a connection and of a probe.
	newBatchGrace = hosts.DefaultTimeout + 5*time.Second
)

// stragglerPolicy calls enough under the batch's lock.
func (b *batch) stragglerPolicy(enough func() bool) straggler.Policy {
	return straggler.Policy{Grace: straggler.DefaultGrace, Hold: b.pool.IsAsking, Enough: func() (is bool) {
		b.change(func() { is = enough() })
		return is
	}}
}

// connectHosts connects to the hosts that have not been tried. It leaves stragglers to follow if the batch can start without them.
func (b *batch) connectHosts(ctx context.Context, plan *spool.PlanLocation) {
	untried := lists.Filter(b.batchHosts, func(s *batchHost) bool { return s.session == nil && s.err == nil })
	indexes := make([]int, len(untried))
	for i := range indexes {
		indexes[i] = i
	}
	connecting, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var answered []*batchHost
	survey := hosts.NewSurvey(b.poolOf(untried), func(i int, _ struct{}, _ error) { answered = append(answered, untried[i]) })
	defer survey.Close()
	survey.Ask(connecting, indexes, func(ctx context.Context, i int, h *hosts.Host) (struct{}, error) {
		err := untried[i].connect(ctx, h)
		if err != nil && errors.Is(context.Cause(ctx), errLate) {
			err = errLate
		}
		if err != nil {
			untried[i].drop(err)
		}
		return struct{}{}, err
	})

	cancels, began := b.Cancel && !b.DryRun, time.Now()
	policy := b.stragglerPolicy(func() bool {
		if cancels {
			return len(answered) > 0
		}
		return b.canStartWithout(lists.Filter(untried, func(s *batchHost) bool { return !slices.Contains(answered, s) }), plan)
	})
	policy.Hold = func() bool {
		mayHaveBegunThere := !cancels && plan == nil && !b.someHostKnowsThePlan()
		return b.pool.IsAsking() || mayHaveBegunThere && time.Since(began) < newBatchGrace
	}
	survey.AwaitBy(policy)
	if survey.HasStragglers() && cancels {
		b.stopAhead(ctx, answered)
	} else {
		cancel(errLate)
	}
	survey.AwaitAll()
}

func (b *batch) someHostKnowsThePlan() (knows bool) {
	b.change(func() {
		knows = slices.ContainsFunc(b.up(), func(s *batchHost) bool { return s.session.PlanLocation != nil })
	})
	return knows
}

// stopAhead cancels the batch on hosts that have answered, while others have not.
func (b *batch) stopAhead(ctx context.Context, answered []*batchHost) {
	b.eachHost(func(s *batchHost) bool { return slices.Contains(answered, s) && s.canBeCancelled() }, func(s *batchHost) error {
		_ = s.session.Stop(ctx, stopGrace) // the cancel proper repeats it, and reports failures
		return nil
	})
}

func (s *batchHost) canBeCancelled() bool { return s.wanted && s.session != nil && s.spoolID != "" }

// canStartWithout reports whether some host has room, and nothing that is known of
// the batch lies on the silent ones. It needs the batch's lock.
func (b *batch) canStartWithout(silent []*batchHost, plan *spool.PlanLocation) bool {
	if !b.submits() || b.file.EachRemote != "" || b.config.Limits.MaxGPUs > 0 && b.Detach {
		return false
	}
	holders := map[string]bool{}
	if plan != nil {
		holders[plan.PlanHost.Host] = true
	}
	for _, s := range b.up() {
		if known := s.session.PlanLocation; known != nil {
			holders[known.PlanHost.Host] = true
		}
	}
	for id := range b.ledger {
		if a := b.ledger.last(id); !a.is(spool.Done) {
			holders[a.To.Host] = true
		}
	}
	if slices.ContainsFunc(silent, func(s *batchHost) bool { return holders[s.target.Name] }) {
		return false
	}
	return slices.ContainsFunc(b.up(), func(s *batchHost) bool {
		hasRoom := s.room.barred == "" && !slices.ContainsFunc(b.taskDefs, s.barsTask) && b.file.request.Shortfall(s.usable()) == ""
		return s.wanted && s.unfit == nil && hasRoom && s.snapshot.Overloaded(b.limits()) == ""
	})
}

// isLate needs the batch's lock.
func (s *batchHost) isLate() bool { return errors.Is(s.err, errLate) }

// isJoining reports whether a straggler has yet to get its share of the tasks. It needs the batch's lock.
func (s *batchHost) isJoining() bool {
	if s.isLate() || s.preparation != nil || s.lacksCode() {
		return true
	}
	othersWait := slices.ContainsFunc(s.batch.batchHosts, func(other *batchHost) bool { return other.tally.waiting > 0 })
	return time.Since(s.joinedAt) < joinTime && s.isIdle() && othersWait
}
