package batch

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/spool"
	"github.com/fleet/fleet/internal/straggler"
	"github.com/fleet/fleet/remote"
)

// errLate is a host's error from when the batch went ahead without it until it has been tried again.
var errLate = &remote.UnreachableError{Err: errors.New("it had not answered when others had")}

// joinTime is how long a client that is to detach stays to move tasks to a host that came late, or off one that is locked.
const joinTime = 3 * slowPoll

func (b *batch) stragglerPolicy(enough func() bool) straggler.Policy {
	return straggler.Policy{Grace: straggler.DefaultGrace, Hold: b.pool.IsAsking, Enough: func() (is bool) {
		b.change(func() { is = enough() })
		return is
	}}
}

// connectHosts connects to the hosts that have not been tried. It leaves stragglers to follow if the batch can start without them.
func (b *batch) connectHosts(ctx context.Context, planLocation *spool.PlanLocation) {
	pending := slices.DeleteFunc(slices.Clone(b.batchHosts), func(s *batchHost) bool { return s.session != nil || s.err != nil })
	connecting, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	answers := make(chan *batchHost, len(pending))
	turns := make(chan struct{}, b.pool.Options.Parallel)
	for _, s := range pending {
		go func() {
			turns <- struct{}{}
			err := s.connect(connecting)
			if err != nil && errors.Is(context.Cause(connecting), errLate) {
				err = errLate
			}
			if err != nil {
				s.drop(err)
			}
			s.step("")
			<-turns
			answers <- s
		}()
	}
	var answered []*batchHost
	take := func(s *batchHost) {
		answered = append(answered, s)
		pending = slices.DeleteFunc(pending, func(other *batchHost) bool { return other == s })
	}
	cancels := b.Cancel && !b.DryRun
	straggler.Await(answers, len(pending), take, b.stragglerPolicy(func() bool {
		if cancels {
			return len(answered) > 0
		}
		return b.canStartWithout(pending, planLocation)
	}))
	if len(pending) > 0 && cancels {
		stopAhead(ctx, answered)
	} else {
		cancel(errLate)
	}
	straggler.Await(answers, len(pending), take, straggler.Policy{})
}

// stopAhead cancels the batch on hosts that have answered, while others have not. The cancel proper repeats it, and reports failures.
func stopAhead(ctx context.Context, batchHosts []*batchHost) {
	var stopping sync.WaitGroup
	for _, s := range batchHosts {
		if s.wanted && s.session != nil && s.spoolID != "" {
			stopping.Go(func() { _ = s.session.Stop(ctx, stopGrace) })
		}
	}
	stopping.Wait()
}

// canStartWithout reports whether some host has room, and nothing that is known of
// the batch lies on the silent ones. It needs the batch's lock.
func (b *batch) canStartWithout(silent []*batchHost, planLocation *spool.PlanLocation) bool {
	if !b.submits() || b.file.EachRemote != "" || b.config.Limits.MaxGPUs > 0 && b.Detach {
		return false
	}
	holders := map[string]bool{}
	if planLocation != nil {
		holders[planLocation.PlanHost.Host] = true
	}
	for _, s := range b.up() {
		if s.session.PlanLocation != nil {
			holders[s.session.PlanLocation.PlanHost.Host] = true
		}
	}
	for id := range b.ledger {
		if h := b.ledger.last(id); !h.is(spool.Done) {
			holders[h.To.Host] = true
		}
	}
	if slices.ContainsFunc(silent, func(s *batchHost) bool { return holders[s.target.Name] }) {
		return false
	}
	return slices.ContainsFunc(b.up(), func(s *batchHost) bool {
		request := b.file.request
		return s.wanted && s.unfit == nil && request.Shortfall(s.usable()) == "" && s.snapshot.Overloaded(b.limits()) == ""
	})
}

// A preparation is the upload and build on a host, which go on beside the rest of the batch.
type preparation struct {
	cancel context.CancelFunc
	done   chan struct{}
	err    error // once done is closed
}

// beginPreparing runs tryToPrepare in the background, when turns has room.
func (s *batchHost) beginPreparing(ctx context.Context, turns chan struct{}) *preparation {
	ctx, cancel := context.WithCancel(ctx)
	p := &preparation{cancel: cancel, done: make(chan struct{})}
	s.batch.change(func() { s.preparation = p })
	go func() {
		defer close(p.done)
		defer cancel()
		select {
		case turns <- struct{}{}:
			p.err = s.tryToPrepare(ctx)
			s.step("")
			<-turns
		case <-ctx.Done():
			p.err = ctx.Err()
		}
	}()
	return p
}

// pollPreparation returns the error of a preparation that has ended, and forgets it.
func (s *batchHost) pollPreparation() error {
	p := s.preparation
	select {
	case <-p.done:
		s.batch.change(func() { s.preparation = nil })
		return p.err
	default:
		return nil
	}
}

// abortPreparation gives the host a moment to clean up. If that is too short, it does so by itself.
func (s *batchHost) abortPreparation() {
	p := s.preparation
	if p == nil {
		return
	}
	p.cancel()
	select {
	case <-p.done:
	case <-time.After(slowPoll):
		_ = s.host.Close()
		<-p.done
	}
	s.batch.change(func() { s.preparation = nil })
}

// prepareHosts gives the hosts today's code. Once one can start tasks, stragglers go on in the background.
func (b *batch) prepareHosts(ctx context.Context) {
	lacking := slices.DeleteFunc(slices.Clone(b.batchHosts), func(s *batchHost) bool { return !s.lacksCode() })
	answers := make(chan *batchHost, len(lacking))
	turns := make(chan struct{}, b.pool.Options.Parallel)
	for _, s := range lacking {
		p := s.beginPreparing(ctx, turns)
		go func() {
			<-p.done
			answers <- s
		}()
	}
	take := func(s *batchHost) {
		if err := s.pollPreparation(); err != nil {
			s.drop(err)
		}
	}
	canStart := func(s *batchHost) bool { return s.isAble() && s.has(b.code.codeID) && s.width() > 0 }
	straggler.Await(answers, len(lacking), take, b.stragglerPolicy(func() bool {
		return ctx.Err() == nil && b.file.EachRemote == "" && slices.ContainsFunc(b.batchHosts, canStart)
	}))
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
