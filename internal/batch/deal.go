package batch

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/fleet/fleet/internal/disk"
	"github.com/fleet/fleet/internal/lists"
	"github.com/fleet/fleet/internal/spool"
)

// All that is here needs the batch's lock.

// count makes every host's tally anew.
func (b *batch) count() {
	bySpool := map[string]*tally{}
	for _, s := range b.batchHosts {
		s.tally = tally{cards: map[string]int{}}
		bySpool[s.spoolID] = &s.tally
	}
	for _, t := range b.tasks {
		all := b.ledger[t.id]
		for i, a := range all {
			if tally := bySpool[a.To.Spool]; tally != nil {
				tally.add(a, all[:i], i == len(all)-1)
			}
		}
	}
}

func (t *tally) add(a *assignment, earlier []*assignment, isLast bool) {
	failedHere := func(other *assignment) bool { return other.failed() && other.To.Spool == a.To.Spool }
	switch {
	case isLast && (a.record == nil || a.is(spool.Queued)):
		t.waiting++
	case a.is(spool.Running):
		t.running++
		for _, uuid := range a.record.GPUUUIDs {
			t.cards[uuid]++
		}
	case a.record != nil && a.record.State == spool.Done:
		t.done++
	case a.failed() && !a.record.DiskWasFull && !slices.ContainsFunc(earlier, failedHere):
		t.failed++
	}
}

// isSuspect reports whether the host fails every task, while another gets them done.
func (s *batchHost) isSuspect() bool {
	const enoughToTell = 2
	return s.tally.done == 0 && s.tally.failed >= enoughToTell &&
		slices.ContainsFunc(s.batch.batchHosts, func(other *batchHost) bool { return other.tally.done > 0 && other.isAble() })
}

func (s *batchHost) isAble() bool {
	return s.session != nil && s.unfit == nil && s.settings.Slots > 0 && s.room.barred == ""
}

// takes reports whether t may go here.
func (s *batchHost) takes(t *task, codeID string) bool {
	canRun := s.isAble() && (s.has(codeID) || s.batch.DryRun) && (s.folders == nil || s.folders[t.dir]) && !s.barsTask(t.taskDef)
	return canRun && cmp.Or(s.batch.checkpointHost(t), s) == s
}

// checkpointHost returns the host that t must stay on, or nil. One that has ended is free of a host that is no longer named.
func (b *batch) checkpointHost(t *task) *batchHost {
	if !b.ledger.hasCheckpoint(t.id) {
		return nil
	}
	last := b.ledger.last(t.id)
	at := b.hostOf(last.To)
	if at == nil || !at.wanted && !last.is(spool.Queued) {
		return nil
	}
	return at
}

// A standing is how good a host is for one more task.
type standing struct {
	isSuspect bool
	width     int // how many tasks could run there now
	turns     int // how many more would get cards from its queue
	slots     int // and if nobody else used it
	tasks     int // that wait or run there
}

// compareStandings puts first the host that is to get the next task.
func compareStandings(x, y standing) int {
	return cmp.Or(
		lists.TrueFirst(!x.isSuspect, !y.isSuspect),
		lists.TrueFirst(x.tasks < x.width, y.tasks < y.width),
		// Only a task that waits there gets the batch a place in a host's queue.
		lists.TrueFirst(x.lacksTicket(), y.lacksTicket()),
		// A host that others keep for nobody knows how long gets a task only if no other can, and more when it has come free.
		lists.TrueFirst(x.width+x.turns > 0, y.width+y.turns > 0),
		// The one with fewer tasks for its pace, so that all would finish together.
		cmp.Compare((x.tasks+1)*y.pace(), (y.tasks+1)*x.pace()),
	)
}

func (s standing) pace() int { return cmp.Or(s.width+s.turns, s.slots) }

func (s standing) lacksTicket() bool { return s.turns > 0 && s.tasks <= s.width }

// A dealer shares tasks out among hosts.
type dealer struct {
	hosts     []*batchHost
	standings []standing
}

func (b *batch) newDealer() *dealer {
	d := &dealer{hosts: b.batchHosts}
	for _, s := range d.hosts {
		d.standings = append(d.standings, standing{isSuspect: s.isSuspect(), width: s.width(), turns: s.turns(), slots: s.settings.Slots})
	}
	return d
}

// pick returns the host for t, or nil.
func (d *dealer) pick(t *task, codeID string) *batchHost {
	var (
		best    *batchHost
		leading standing
	)
	for i, s := range d.hosts {
		now := d.standings[i]
		now.tasks = s.tally.waiting + s.tally.running
		if (best == nil || compareStandings(now, leading) < 0) && s.takes(t, codeID) {
			best, leading = s, now
		}
	}
	if best != nil {
		best.tally.waiting++
	}
	return best
}

// rerun returns the code with which the task of an assignment that has ended on a host is to run again, or "".
func (b *batch) rerun(t *task, a *assignment, at *batchHost) string {
	isTaken := func(codeID string) bool {
		return slices.ContainsFunc(b.batchHosts, func(s *batchHost) bool { return s.takes(t, codeID) })
	}
	isProven := func(s *batchHost) bool { return s.tally.done > 0 && s.takes(t, a.Entry.CodeID) }
	isAskedFor := t.again == a
	switch {
	case a.is(spool.Cancelled) && (isAskedFor || a.record.Outdated && b.submits()) && isTaken(a.Entry.CodeID):
		return a.Entry.CodeID
	case isAskedFor && isTaken(b.code.codeID):
		return b.code.codeID
	case b.failedForDisk(t, a) && isTaken(a.Entry.CodeID):
		return a.Entry.CodeID
	case a.is(spool.Failed) && !a.record.Strayed && b.file.Retries > 0 && at.isSuspect() && slices.ContainsFunc(b.batchHosts, isProven):
		return a.Entry.CodeID
	}
	return ""
}

// orders returns what the host is to do next.
func (s *batchHost) orders() (*spool.Orders, error) {
	b, orders := s.batch, &spool.Orders{Resume: s.mustResume}
	// A full disk takes no new file, but a task's record has room for the line that hands it on.
	hasRoom := s.full == nil
	if hasRoom {
		s.configure(orders)
	}
	canDeliver := hasRoom && s.preparation == nil && !s.lacksCode() && !disk.IsFull(s.unfit)
	var waiting, barred []*task
	dealer := b.newDealer()
	for _, t := range b.tasks {
		a := b.ledger.last(t.id)
		switch {
		case a == nil || a.To.Spool != s.spoolID || orders.Full():
		case a.record == nil && !canDeliver:
		case a.record == nil:
			if err := s.deliver(orders, t, a.Entry); err != nil {
				return nil, err
			}
		case a.is(spool.Queued) && s.barsTask(t.taskDef):
			barred = append(barred, t)
		case a.is(spool.Queued):
			waiting = append(waiting, t)
		default:
			s.runAgain(orders, t, a, dealer)
		}
	}
	if s.isPaused() { // a task that left could start
		return orders, nil
	}
	s.drain(orders, barred, dealer)
	if !s.isAble() || s.isSuspect() {
		s.drain(orders, waiting, dealer)
	} else if s.status.Waiting != "" && orders.Empty() {
		s.share(orders, waiting)
	}
	return orders, nil
}

// configure adds what this session has not yet told the spool.
func (s *batchHost) configure(orders *spool.Orders) {
	if s.sentSettings == nil {
		orders.PlanLocation = new(s.batch.planLocation)
		s.withdraw(orders)
	}
	if s.sentSettings == nil || !reflect.DeepEqual(*s.sentSettings, s.settings) {
		s.sentSettings = new(s.settings)
		orders.Settings = s.sentSettings
	}
	s.orderNews(orders)
}

func (s *batchHost) runAgain(orders *spool.Orders, t *task, a *assignment, dealer *dealer) {
	codeID := s.batch.rerun(t, a, s)
	if codeID == "" {
		return
	}
	retries := 0
	if a.record.Outdated {
		retries = a.Entry.Retries
	}
	orders.Move(a.record, a.next(dealer.pick(t, codeID), codeID, retries))
}

// withdraw cancels the waiting tasks that the file no longer has: once, since a
// later client may have a later file.
func (s *batchHost) withdraw(orders *spool.Orders) {
	stale := s.removedTasks(spool.Queued)
	if len(stale) > 0 && !s.withdrew && !s.batch.partial {
		s.batch.Observer.Warn(fmt.Sprintf("%s: waiting tasks that the file does not have (%d) are cancelled", s.target.Name, len(stale)))
		orders.Cancel = stale
	}
	s.withdrew = true
}

// removedTasks returns the host's entries in these states whose tasks the file does not have.
func (s *batchHost) removedTasks(states ...spool.State) (entries []spool.Entry) {
	for id := range s.batch.ledger {
		if a := s.batch.ledger.last(id); !s.batch.ids[id] && a.To.Spool == s.spoolID && a.is(states...) {
			entries = append(entries, a.Entry)
		}
	}
	return entries
}

// drain moves tasks that wait to other hosts.
func (s *batchHost) drain(orders *spool.Orders, waiting []*task, dealer *dealer) {
	for _, t := range waiting {
		a := s.batch.ledger.last(t.id)
		to := dealer.pick(t, a.Entry.CodeID)
		if to == nil || to == s || to.isSuspect() || orders.Full() {
			continue
		}
		retries := a.Entry.Retries
		if s.isSuspect() {
			retries = 0
		}
		orders.Move(a.record, a.next(to, a.Entry.CodeID, retries))
	}
}

// hasRunDry reports whether the host could take tasks from others, and has none waiting.
func (s *batchHost) hasRunDry() bool {
	return s.isAble() && !s.isPaused() && s.preparation == nil && s.tally.waiting == 0 && !s.isSuspect()
}

// isIdle reports whether a task that came here would start at once.
func (s *batchHost) isIdle() bool { return s.hasRunDry() && s.width() > s.tally.running }

// share moves the tasks that would start last to hosts that have run dry.
func (s *batchHost) share(orders *spool.Orders, waiting []*task) {
	dry := lists.Filter(s.batch.batchHosts, func(other *batchHost) bool { return other != s && other.hasRunDry() })
	standings := make([]standing, len(dry))
	for i, to := range dry {
		standings[i] = standing{width: to.width(), turns: to.turns(), tasks: to.tally.running}
	}
	dues := dueFrom(standing{width: s.tally.running, turns: s.turns()}, len(waiting), standings)
	for i, to := range dry {
		due := dues[i]
		if to.tally.done == 0 && to.tally.failed > 0 {
			due = min(due, 1) // a host that fails at once would else swallow the batch
		}
		for i := len(waiting) - 1; i >= 0 && due > 0 && !orders.Full(); i-- {
			if waiting[i] == nil || s.batch.ledger.runsAlone(waiting[i].id) && !to.hasWholeCards() {
				continue
			}
			if a := s.batch.ledger.last(waiting[i].id); to.takes(waiting[i], a.Entry.CodeID) {
				orders.Move(a.record, a.next(to, a.Entry.CodeID, a.Entry.Retries))
				waiting[i] = nil
				due--
				to.tally.waiting++
			}
		}
	}
}

// dueFrom returns how many of a host's waiting tasks each dry one is to get: what it can start at once, or its part by pace.
// No host gives its last task for a mere place in a queue, or that task would go to and fro.
func dueFrom(from standing, waiting int, dry []standing) []int {
	dues := make([]int, len(dry))
	left, total := waiting, from.width+from.turns
	for i, to := range dry {
		dues[i] = min(max(to.width-to.tasks, 0), left)
		left -= dues[i]
		if dues[i] > 0 || to.turns > 0 {
			total += to.pace()
		}
	}
	for i, to := range dry {
		if dues[i] == 0 && to.turns == 0 {
			continue
		}
		spare := left
		if to.turns > 0 || from.turns > 0 {
			spare = max(left-1, 0)
		}
		more := min(max(waiting*to.pace()/total-dues[i], min(to.turns, 1)), spare)
		dues[i] += more
		left -= more
	}
	return dues
}
