package batch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/clock"
	"github.com/fleet/fleet/internal/disk"
	"github.com/fleet/fleet/internal/spool"
	"github.com/fleet/fleet/remote"
)

const (
	quickPoll   = 200 * time.Millisecond // after news
	steadyPoll  = time.Second            // after news, while the host has tasks to go on with and no other is idle
	slowPoll    = 2 * time.Second
	lookEvery   = 2 * time.Second // at a host that has nothing to do
	lookAnyway  = time.Minute     // for cards that have come back
	redial      = 3 * time.Second
	redialHung  = time.Minute // each try leaves a shell that hangs
	reload      = time.Second
	fetchAtOnce = 200 // tasks
)

// follow delivers, moves and fetches until the batch is over, or with Detach until it can go on alone.
func (b *batch) follow(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	var batchHosts sync.WaitGroup
	defer batchHosts.Wait()
	defer cancel()
	b.beginFollowing(b.describe)
	var (
		followed int
		started  bool
		began    = time.Now()
		edits    = editWatcher{batch: b}
	)
	for ok := true; ok; ok = b.fetched.pause(ctx, quickPoll) {
		edits.look()
		var v survey
		var late, joining, lockedOut, stuck bool
		hosts := 0
		b.change(func() {
			b.addNamedHosts(&b.planLocation)
			for ; followed < len(b.batchHosts); followed++ {
				s := b.batchHosts[followed]
				batchHosts.Go(func() { s.follow(ctx) })
			}
			for _, s := range b.batchHosts {
				if s.isAble() {
					hosts++
				}
			}
			v = b.survey()
			late = slices.ContainsFunc(b.batchHosts, (*batchHost).isLate)
			joining = slices.ContainsFunc(b.batchHosts, (*batchHost).isJoining)
			lockedOut = time.Since(began) < joinTime && slices.ContainsFunc(b.batchHosts, (*batchHost).mayBeLockedOut)
			stuck = b.waitsOnlyForRoom()
		})
		if b.Detach {
			if (!v.unplaced || stuck) && !joining && !lockedOut {
				return
			}
			continue
		}
		if !started && (!v.unplaced || stuck) {
			started = true
			b.Observer.BatchStarted(b.file.Name, len(b.tasks), hosts)
		}
		for _, d := range v.changed {
			b.Observer.TaskChanged(b.withLastLines(d))
		}
		b.Observer.BatchProgress(v.Progress)
		if (!v.busy || stuck) && !late {
			b.change(b.noteUnprepared)
			return
		}
	}
}

func (b *batch) noteUnprepared() {
	for _, s := range b.batchHosts {
		if s.preparation != nil && !s.has(b.code.codeID) && s.unfit == nil {
			s.warn("it was still getting the code or the image when the other hosts had run all tasks")
		}
	}
}

func (b *batch) beginFollowing(describe func(*task) Task) {
	b.following.Store(true)
	for _, t := range b.tasks {
		if d := describe(t); d.Results != "" {
			t.hasNews(d) // an earlier client has told of it
		}
	}
}

// follow serves one host, and comes back to it when it has dropped out.
func (s *batchHost) follow(ctx context.Context) {
	for again := s.err != nil && !s.isLate(); !errors.Is(s.err, errTwin) && (!again || clock.Sleep(ctx, s.redialPause()) == nil); again = true {
		var err error
		if s.session == nil {
			if err = s.connect(ctx); err == nil {
				s.batch.change(func() {
					s.joinedAt = time.Now()
					s.batch.settle()
				})
			}
		}
		if err == nil {
			err = s.serve(ctx)
		}
		if ctx.Err() != nil {
			return
		}
		if s.session != nil {
			s.batch.Observer.Warn(fmt.Sprintf("%s: %v; its tasks go on, and fleet keeps trying", s.target.Name, err))
		}
		s.drop(err)
	}
}

func (s *batchHost) redialPause() time.Duration {
	if remote.FailedStage(s.err) == remote.StageSession {
		return redialHung
	}
	return redial
}

func (s *batchHost) lacksCode() bool {
	return s.batch.needsCode && !s.batch.DryRun && s.isAble() && !s.has(s.batch.code.codeID)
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
		s.batch.settle()
	})
	return nil
}

func (s *batchHost) serve(ctx context.Context) error {
	b := s.batch
	ctx, cancel := context.WithCancel(ctx)
	var fetcher sync.WaitGroup
	defer fetcher.Wait()
	defer cancel()
	if !b.Detach {
		fetcher.Go(func() { s.keepFetching(ctx) })
	}
	program := tools(s.probeOptions())
	for wait, seen := time.Duration(0), -1; ; {
		if err := s.refresh(ctx); err != nil {
			return err
		}
		var (
			orders *spool.Orders
			err    error
			news   int
			isFull bool
			poll   = quickPoll
		)
		b.change(func() {
			orders, err = s.orders(func(o *spool.Orders) { s.session.Install(o, program) })
			isFull = s.full != nil
			if err == nil && !orders.Empty() {
				s.isSetUp = false // a client that left now could leave a task between two hosts
			}
			if news = b.news; s.tally.waiting >= 2*s.settings.Most && s.tally.done > 0 && !slices.ContainsFunc(b.batchHosts, (*batchHost).isIdle) {
				poll = steadyPoll
			}
		})
		if err != nil {
			return err
		}
		if !orders.Empty() || news != seen {
			wait = 0
		}
		// On a full disk the same orders may fail again and again.
		if !orders.Empty() && !isFull || clock.Sleep(ctx, min(wait+poll, slowPoll)) == nil {
			err = s.ask(ctx, orders)
		}
		if seen, wait = news, wait+quickPoll/4; err != nil || ctx.Err() != nil {
			return err
		}
		b.change(func() { s.isSetUp = true })
	}
}

// refresh looks at a host that could take others' tasks, and prepares one that has become able to.
func (s *batchHost) refresh(ctx context.Context) error {
	b := s.batch
	if s.preparation != nil {
		return s.pollPreparation()
	}
	var due, lacksCode bool
	b.change(func() {
		othersWait := slices.ContainsFunc(b.batchHosts, func(other *batchHost) bool { return other != s && other.tally.waiting > 0 })
		hungry := othersWait && s.tally.waiting == 0 && s.tally.running < s.settings.Most
		due, lacksCode = time.Since(s.lookedAt) > lookAnyway || hungry && time.Since(s.lookedAt) > lookEvery, s.lacksCode()
	})
	if lacksCode {
		s.beginPreparing(ctx, make(chan struct{}, 1))
		return nil
	} else if !due {
		return nil
	}
	err := s.look(ctx)
	if b.change(func() {
		if b.config.Limits.MaxGPUs == 0 { // shares of max_gpus stay, or hosts together could pass it
			b.settle()
		}
	}); remote.IsUnreachable(err) {
		return err
	}
	return nil // a driver that hangs is no reason to leave the spool
}
