//go:build linux

package queue

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/helper/admit"
	"github.com/fleet/fleet/internal/helper/detach"
	"github.com/fleet/fleet/internal/helper/queue/store"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/placement"
	"github.com/fleet/fleet/internal/spool"
)

const (
	launchLockTimeout = time.Second
	// lookahead is how many entries one reading of the queue yields.
	lookahead = 200
	// mostAtOnce bounds the entries that one turn reads, so that many slots cost nothing while they wait.
	mostAtOnce = 32
)

// A worker waits for cards, gives each task a runner, and ends when the spool is empty.
type worker struct {
	spool *store.Spool

	upcoming []spool.Entry
	wasBusy  bool

	exchange exchange
	// blockedAt is when the host last could not have started a task even on a free card.
	blockedAt time.Time

	waiter *admit.Waiter
	// queued is about how many entries wait, for the ticket. Reading many takes a while, so it is not done before readAfter.
	queued    int
	readAfter time.Time
	// isHeldUp says that the last turn has ended before it came to the cards.
	isHeldUp bool
}

// Work is CommandWorker.
func Work(dirs hostdir.Dirs, args []string) error {
	s, err := openSpool(dirs, args)
	if err != nil {
		return err
	}
	lock, err := s.LockWorker()
	if errors.Is(err, store.ErrHasWorker) {
		s.Wake()
		return nil
	}
	if err != nil {
		return err
	}
	defer lock.Close()
	detach.CloseOutput()
	debug.SetGCPercent(25) // it may stay for weeks, and needs little
	s.ClearTrouble()

	ctx, cancel := context.WithCancel(context.Background())
	w := &worker{spool: s, exchange: exchange{spool: s}, waiter: admit.NewWaiter(dirs, admit.ThisHost{}, time.Time{})}
	defer w.exchange.awaitCalls()
	defer cancel()
	defer w.waiter.Leave()
	var sleeper store.Sleeper
	for !s.IsGone() {
		localFault := sleeper.Listen(s)
		settings, err := s.Settings()
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		result := wait{reason: hostFault(err), pause: turnPause}
		if err == nil {
			w.exchange.receive(settings)
			result = w.turn(ctx, settings, localFault)
			w.exchange.send(ctx, w.upcoming, w.queued)
		}
		if result.isBlocked() {
			w.blockedAt = time.Now()
		}
		s.SetWaiting(result.reason)
		if result.reason == "" && !w.exchange.isBusy() && w.leave(settings, lock) {
			startNews(s)
			s.RemoveSpares()
			return nil
		}
		w.sleep(&sleeper, result)
	}
	return nil
}

func (w *worker) sleep(sleeper *store.Sleeper, result wait) {
	if !result.watchesQueue() || w.isHeldUp {
		sleeper.Sleep(result.pause)
		return
	}
	for {
		isWoken := sleeper.Sleep(admit.PollInterval)
		if isWoken || w.waiter.HasNews() {
			return
		}
	}
}

// turn starts what there is room for. localFault is what is wrong with the spool's folder on local disk.
func (w *worker) turn(ctx context.Context, settings spool.Settings, localFault error) wait {
	w.isHeldUp = true
	busy, err := w.busyJobs()
	if err != nil {
		w.waiter.Leave()
		return wait{reason: hostFault(err), pause: turnPause}
	}
	w.rereadQueue()
	if !w.hasWaiting() {
		return w.standBy(ctx, settings, busy, localFault)
	}
	started, result := w.start(ctx, settings, w.plan(settings, busy, localFault))
	w.wasBusy = busy+started > 0
	if !w.hasWaiting() {
		return w.standBy(ctx, settings, busy+started, localFault)
	}
	return result
}

func (w *worker) plan(settings spool.Settings, busy int, localFault error) turn {
	return decide(situation{slots: settings.Slots, busy: busy, fault: w.fault(localFault), wasBusy: w.wasBusy})
}

func (w *worker) fault(localFault error) string {
	if w.spool.IsPaused() {
		return spool.WaitingForResume
	}
	if folder := w.spool.FullDisk(); folder != "" {
		w.spool.RemoveSpares()
		return spool.WaitingForDisk(folder)
	}
	if localFault != nil {
		return hostFault(localFault)
	}
	return w.spool.Fault()
}

// busyJobs returns how many jobs take a slot. Runs whose runner has died get a new one.
func (w *worker) busyJobs() (count int, err error) {
	runs, err := w.spool.Runs()
	for _, run := range runs {
		phase := w.spool.PhaseOf(run)
		if phase == store.Abandoned {
			_ = startRunner(w.spool, runnerOrder{Run: run}) // the next turn tries again
		}
		if phase != store.Gathering {
			count++
		}
	}
	return count, err
}

// hasWaiting reports whether an entry waits, and leaves the first one at the head of upcoming.
func (w *worker) hasWaiting() bool {
	for len(w.upcoming) > 0 && !w.spool.IsQueued(w.upcoming[0]) {
		w.upcoming = w.upcoming[1:]
	}
	if len(w.upcoming) == 0 {
		w.upcoming, _ = w.spool.FirstQueued(lookahead) // leave looks again
	}
	return len(w.upcoming) > 0
}

// A candidate is a waiting entry, as the job that it would become.
type candidate struct {
	run  store.Run
	spec job.Spec
}

// outline returns as much of a task as choosing its cards takes. Its text may be large, and hold secrets.
func outline(spec job.Spec) job.Spec {
	return job.Spec{
		ID: spec.ID, Name: spec.Name, Service: spec.Service, Person: spec.Person, Runtime: spec.Runtime, Timeout: spec.Timeout,
		Task: &job.Task{RunsAlone: spec.Task.RunsAlone},
	}
}

// areAlike reports whether two tasks can wait under one ticket.
func areAlike(a, b job.Spec) bool {
	return a.Timeout == b.Timeout && a.Task.RunsAlone == b.Task.RunsAlone
}

// candidates returns up to n of the entries that are next and alike. It cancels those that this fleet cannot run.
func (w *worker) candidates(n int) ([]candidate, error) {
	var found []candidate
	for _, entry := range w.upcoming {
		if len(found) == n {
			break
		}
		run := store.Run{Entry: entry, Job: job.NewID()}
		spec, err := w.spool.QueuedSpec(entry, run.Job)
		switch {
		case err == nil && len(found) > 0 && !areAlike(spec, found[0].spec):
			return found, nil
		case err == nil:
			spec.Runtime = w.spool.Code(entry.CodeID).RuntimeOf(spec)
			found = append(found, candidate{run, outline(spec)})
		case errors.Is(err, store.ErrOutdated):
			if err := w.spool.Locked(func() error { return w.spool.CancelIfOutdated(entry) }); err != nil {
				return nil, err
			}
		case !errors.Is(err, fs.ErrNotExist):
			return nil, err
		}
	}
	return found, nil
}

// start claims cards for the next entries, and gives each a runner.
func (w *worker) start(ctx context.Context, settings spool.Settings, plan turn) (started int, result wait) {
	began := time.Now()
	next, err := w.candidates(min(max(plan.starts, 1), mostAtOnce))
	if err != nil {
		w.waiter.Leave()
		return 0, wait{reason: hostFault(err), pause: turnPause}
	}
	if len(next) == 0 {
		return 0, wait{reason: plan.reason}
	}
	request := w.request(settings, next)
	if plan.starts == 0 {
		w.stay(request, plan.reason)
		return 0, wait{reason: plan.reason, pause: turnPause}
	}
	if plan.checksLimits {
		if overload := w.waiter.Overload(ctx, request, settings.Limits); overload != "" {
			return 0, wait{reason: overload, pause: pauseAfterProbe(time.Since(began))}
		}
	}
	w.isHeldUp = false
	admission, err := w.waiter.Admit(ctx, request)
	w.queued -= len(admission.Jobs)
	outcome := admissionResult{
		plan: plan, asked: len(next), admitted: len(admission.Jobs), snapshot: admission.Snapshot, err: err, took: time.Since(began),
	}
	if err != nil && err.Error() != placement.RequestOf(settings.Needs).Shortfall(admission.Snapshot.GPUs) {
		outcome.inQueue = err.Error()
	}
	result = afterAdmission(outcome)
	for _, handed := range w.handOverAll(next, admission.Jobs) {
		switch {
		case handed.err != nil:
			w.spool.NoteFault(handed.err, hostFault(handed.err))
			result = wait{reason: hostFault(handed.err), pause: turnPause}
		case handed.isTaken:
			started++
		default:
			result.pause = 0 // a client has moved the entry, and its cards are free again
		}
	}
	return started, result
}

// stay keeps the ticket in a turn that is to start nothing.
func (w *worker) stay(request admit.Request, reason string) {
	if reason == spool.WaitingForSlot {
		w.waiter.Stay(request)
	} else {
		w.waiter.Block(request, reason)
	}
}

func (w *worker) request(settings spool.Settings, next []candidate) admit.Request {
	first := next[0].spec
	first.Needs = settings.Needs
	first = withSettings(first, w.spool, settings)
	ticket := placement.TicketOf(w.spool.ID, first, max(w.queued, len(next)))
	ticket.Name, ticket.Slots = job.PlainName(first.Person.Owner, first.Service), settings.Slots
	asked := 0
	return admit.Request{
		Spec: first, Count: len(next), Ticket: ticket, IsNamed: true, Probe: settings.Probe, LockTimeout: launchLockTimeout,
		Next: func(job.Assignment) (job.Spec, bool) {
			spec := first
			spec.ID, spec.Name = next[asked].spec.ID, next[asked].spec.Name
			asked++
			return spec, true
		},
	}
}

// rereadQueue lets a task that has yielded go first again. It spends at most a five-hundredth of the time on that.
func (w *worker) rereadQueue() {
	if began := time.Now(); began.After(w.readAfter) {
		w.upcoming, _ = w.spool.FirstQueued(lookahead) // hasWaiting looks again
		w.queued = w.spool.CountQueued()
		w.readAfter = time.Now().Add(500 * time.Since(began))
	}
}

// A handOver tells what has become of an entry that was given cards.
type handOver struct {
	isTaken bool // out of the queue
	err     error
}

// handOverAll takes the entries in their order, and starts their runners side by side.
func (w *worker) handOverAll(next []candidate, jobs []admit.Job) []handOver {
	handed := make([]handOver, len(jobs))
	var starting sync.WaitGroup
	for i, admitted := range jobs {
		run := next[i].run
		handed[i].err = w.spool.Locked(func() (err error) {
			handed[i].isTaken, err = w.spool.Take(run)
			return err
		})
		if !handed[i].isTaken {
			admitted.Claim.Release()
			continue
		}
		order := runnerOrder{Run: run, Placed: &placed{Assignment: admitted.Spec.Assigned, Claim: admitted.Claim.Text()}}
		starting.Go(func() {
			handed[i].err = admitted.Claim.HandOver(func(claim []*os.File) error { return startRunner(w.spool, order, claim...) })
		})
	}
	starting.Wait()
	return handed
}

// leave runs the batch's cleanup if no task is left, and reports whether the worker has given up its lock.
// It decides so under the spool's lock, so whoever adds a task later sees that there is no worker.
func (w *worker) leave(settings spool.Settings, lock *os.File) (hasLeft bool) {
	if runs, err := w.spool.Runs(); err != nil || len(runs) > 0 || w.spool.HasQueued() {
		return false
	}
	if w.spool.IsCleanupDue() {
		trouble := cleanUp(string(settings.Cleanup))
		if w.spool.NoteCleanup(trouble) != nil {
			return true // or it would run for ever
		}
	}
	_ = w.spool.Locked(func() error { // the next turn tries again
		hasLeft = !w.spool.HasWork()
		if hasLeft {
			return lock.Close()
		}
		return nil
	})
	return hasLeft
}
