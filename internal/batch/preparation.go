package batch

import (
	"context"
	"slices"
	"time"

	"github.com/fleet/fleet/internal/disk"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/lists"
	"github.com/fleet/fleet/internal/straggler"
	"github.com/fleet/fleet/remote"
)

// A preparation is the upload and build on a host, which go on beside the rest of the batch.
type preparation struct {
	cancel context.CancelFunc
	done   chan struct{}
	err    error // once done is closed
}

// planPreparation returns the function that runs tryToPrepare. The host counts as being prepared from now on.
func (s *batchHost) planPreparation(ctx context.Context) (run func() error) {
	ctx, cancel := context.WithCancel(ctx)
	p := &preparation{cancel: cancel, done: make(chan struct{})}
	s.batch.change(func() { s.preparation = p })
	return func() error {
		defer close(p.done)
		defer cancel()
		p.err = s.tryToPrepare(ctx)
		return p.err
	}
}

// tryToPrepare fails only if the host has dropped out. One that cannot be prepared still has its spool followed.
func (s *batchHost) tryToPrepare(ctx context.Context) error {
	err := s.prepare(ctx)
	if remote.IsUnreachable(err) || err != nil && ctx.Err() != nil {
		return err
	}
	err = disk.Explain(ctx, s.host, err)
	s.batch.change(func() {
		if err == nil {
			s.joinedAt = time.Now()
			return
		}
		s.unfit = err
		if disk.IsFull(err) {
			s.noteFullSince()
		}
		s.batch.updateSettings()
	})
	return nil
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
	lacking := lists.Filter(b.batchHosts, (*batchHost).lacksCode)
	runs := make([]func() error, len(lacking))
	for i, s := range lacking {
		runs[i] = s.planPreparation(ctx)
	}
	answers := make(chan *batchHost, len(lacking))
	pool := b.poolOf(lacking)
	go pool.ForEach(pool.Hosts, func(i int, _ *hosts.Host) error {
		err := runs[i]()
		answers <- lacking[i]
		return err
	})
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
