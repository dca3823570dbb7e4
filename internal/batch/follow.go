package batch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/clock"
	"github.com/fleet/fleet/internal/lists"
	"github.com/fleet/fleet/internal/spool"
	"github.com/fleet/fleet/remote"
)

const (
	quickPoll   = 200 * time.Millisecond // after news
	steadyPoll  = time.Second            // after news, while the host has tasks to go on with and no other is idle
	slowPoll    = 2 * time.Second
	probeIdle   = 2 * time.Second // a host that has nothing to do
	probeAnyway = time.Minute     // for cards that have come back
	redial      = 3 * time.Second
	redialHung  = time.Minute // each try leaves a shell that hangs
	reload      = time.Second
	fetchAtOnce = 200 // tasks
)

// An overview is how the whole batch stands at one moment.
type overview struct {
	survey
	ableHosts int
	hasLate   bool // a straggler has yet to be tried again
	mayMove   bool // a client that is to detach could still give a host its share
	isStuck   bool // all that is left waits for room on a disk
}

// follow delivers, moves and fetches until the batch is over, or with Detach until it can go on alone.
func (b *batch) follow(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	var followers sync.WaitGroup
	defer followers.Wait()
	defer cancel()
	b.beginFollowing(b.describe)
	var (
		followed int
		started  bool
		began    = time.Now()
		edits    = editWatcher{batch: b}
	)
	for isFirst := true; isFirst || b.fetched.pause(ctx, quickPoll); isFirst = false {
		edits.look()
		var now overview
		b.change(func() {
			b.addNamedHosts(&b.planLocation)
			for _, s := range b.batchHosts[followed:] {
				followers.Go(func() { s.follow(ctx) })
			}
			followed = len(b.batchHosts)
			b.notePause()
			now = b.overview(time.Since(began))
		})
		isPlaced := !now.unplaced || now.isStuck
		if b.Detach {
			if isPlaced && !now.mayMove {
				return
			}
			continue
		}
		if isPlaced && !started {
			started = true
			b.Observer.BatchStarted(b.file.Name, len(b.tasks), now.ableHosts)
		}
		for _, d := range now.changed {
			b.Observer.TaskChanged(b.withLastLines(d))
		}
		b.Observer.BatchProgress(now.Progress)
		if (!now.busy || now.isStuck) && !now.hasLate {
			var hasOrders bool
			b.change(func() { hasOrders = b.concludeNews() })
			if hasOrders {
				continue
			}
			b.change(b.noteUnprepared)
			return
		}
	}
}

// overview needs the batch's lock.
func (b *batch) overview(followedFor time.Duration) overview {
	some := func(is func(*batchHost) bool) bool { return slices.ContainsFunc(b.batchHosts, is) }
	return overview{
		survey:    b.survey(),
		ableHosts: len(lists.Filter(b.batchHosts, (*batchHost).isAble)),
		hasLate:   some((*batchHost).isLate),
		mayMove:   some((*batchHost).isJoining) || followedFor < joinTime && some((*batchHost).mayBeBlocked),
		isStuck:   b.waitsOnlyForRoom(),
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
	hasFailed := s.err != nil && !s.isLate()
	for !errors.Is(s.err, errTwin) {
		if hasFailed && clock.Sleep(ctx, s.redialPause()) != nil {
			return
		}
		err := s.rejoin(ctx)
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
		hasFailed = true
	}
}

// rejoin connects to a host that is down.
func (s *batchHost) rejoin(ctx context.Context) error {
	if s.session != nil {
		return nil
	}
	if err := s.connect(ctx, s.handle()); err != nil {
		return err
	}
	s.batch.change(func() {
		s.joinedAt = time.Now()
		s.batch.updateSettings()
	})
	return nil
}

func (s *batchHost) redialPause() time.Duration {
	if remote.FailedStage(s.err) == remote.StageSession {
		return redialHung
	}
	return redial
}

func (s *batchHost) lacksCode() bool {
	return s.batch.needsCode && !s.batch.DryRun && s.isAble() && !s.has(s.batch.code.codeID) && !s.isBarred()
}

// serve gives the host its orders, and asks for its news: the more seldom, the longer there has been none.
func (s *batchHost) serve(ctx context.Context) error {
	b := s.batch
	ctx, cancel := context.WithCancel(ctx)
	var fetcher sync.WaitGroup
	defer fetcher.Wait()
	defer cancel()
	if !b.Detach {
		fetcher.Go(func() { s.keepFetching(ctx) })
	}
	var backoff time.Duration
	seenNews := -1
	for {
		if err := s.refresh(ctx); err != nil {
			return err
		}
		next, err := s.nextExchange()
		if err != nil {
			return err
		}
		if !next.orders.Empty() || next.news != seenNews {
			backoff = 0
		}
		pause := min(next.pause+backoff, slowPoll)
		switch {
		case next.isUrgent:
		case next.awaitsEnd:
			next.orders.AwaitNews = pause
		case clock.Sleep(ctx, pause) != nil:
			return nil
		}
		if err := s.ask(ctx, next.orders); err != nil || ctx.Err() != nil {
			return err
		}
		seenNews = next.news
		backoff += max(backoff/16, 5*time.Millisecond)
		b.change(func() { s.isSetUp = true })
	}
}

// An exchange is the next message to a host.
type exchange struct {
	orders   *spool.Orders
	isUrgent bool
	pause    time.Duration // before it, unless it is urgent
	news     int           // the batch's count when it was made
	// awaitsEnd leaves the pause to the host, which answers as soon as it has news. It is set once the last task there has started.
	awaitsEnd bool
}

func (s *batchHost) nextExchange() (exchange, error) {
	b := s.batch
	b.mu.Lock()
	defer b.mu.Unlock()
	orders, err := s.orders()
	if err != nil {
		return exchange{}, err
	}
	if !orders.Empty() {
		s.isSetUp = false // a client that left now could leave a task between two hosts
	}
	// On a full disk the same orders may fail again and again.
	next := exchange{orders: orders, isUrgent: !orders.Empty() && s.full == nil, pause: quickPoll, news: b.news}
	if s.tally.waiting >= 2*s.settings.Slots && s.tally.done > 0 && !slices.ContainsFunc(b.batchHosts, (*batchHost).isIdle) {
		next.pause = steadyPoll
	}
	next.awaitsEnd = s.tally.waiting == 0 && s.tally.running > 0 && orders.Empty() && b.submits() && s.preparation == nil
	return next, nil
}

// refresh probes a host that could take others' tasks, and prepares one that has become able to.
func (s *batchHost) refresh(ctx context.Context) error {
	b := s.batch
	if s.preparation != nil {
		return s.pollPreparation()
	}
	var isDue, lacksCode, wasBarred bool
	b.change(func() {
		othersWait := slices.ContainsFunc(b.batchHosts, func(other *batchHost) bool { return other != s && other.tally.waiting > 0 })
		wantsMore := othersWait && s.tally.waiting == 0 && s.tally.running < s.settings.Slots
		age := time.Since(s.probedAt)
		isDue = s.isStale || age > probeAnyway || (wantsMore || s.lacksDocker()) && age > probeIdle
		lacksCode, wasBarred = s.lacksCode(), s.room.barred != ""
	})
	if lacksCode {
		prepare := s.planPreparation(ctx)
		go func() { _ = prepare() }() // pollPreparation returns the error
		return nil
	}
	if !isDue {
		return nil
	}
	err := s.probe(ctx)
	b.change(func() {
		isBack := s.noteDocker()
		if !wasBarred && s.room.barred != "" {
			b.Observer.Warn(s.target.Name + " starts no more tasks: " + s.room.barred)
		}
		// Else shares of max_gpus stay, or hosts together could pass it.
		if isBack || wasBarred != (s.room.barred != "") || b.config.Limits.MaxGPUs == 0 {
			b.updateSettings()
		}
	})
	if remote.IsUnreachable(err) {
		return err
	}
	return nil // a driver that hangs is no reason to leave the spool
}
