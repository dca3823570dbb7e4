package batch

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/lists"
	"github.com/fleet/fleet/internal/placement"
)

// All that is here needs the batch's lock.

// A room is what a host's queue would do with the batch's tasks, as of the last probe.
type room struct {
	// barred is the rule by which the host would start none of them, or "".
	barred string
	// tasksOn says how many could run on each card if the batch had none there yet, by UUID.
	tasksOn map[string]int
	// most is how many ran there, and could have started beside those.
	most int
	// turns is about how many would run on the other cards, once the batch takes turns with those who queue for them.
	turns int
}

// roomFor asks the queue's own rule, which knows of the person's holds and of low jobs that would yield.
// spec is a task, and ticket the id under which the batch waits there.
func roomFor(snapshot gpuprobe.Snapshot, spec job.Spec, ticket string) room {
	r := room{barred: placement.Barred(snapshot, spec), tasksOn: map[string]int{}}
	if r.barred != "" || spec.Needs.GPUs == 0 {
		return r
	}
	const enough = 256
	place := func(queue hostdir.Queue) placement.HostPlan {
		return placement.Place([]placement.Host{{Snapshot: snapshot.WithQueue(queue)}}, spec, placement.Policy{PerHost: enough})[0]
	}
	queue := snapshot.Queue
	queue.Tickets = lists.Filter(queue.Tickets, func(t hostdir.Ticket) bool { return t.ID != ticket && t.Blocked == "" })
	spare := place(queue).Room
	queue.Claims = lists.Filter(queue.Claims, func(c hostdir.Claim) bool { return c.Batch == "" || c.Batch != ticket })
	r.most = len(snapshot.Queue.Claims) - len(queue.Claims) + spare
	plan := place(queue)
	for _, assignment := range plan.Assignments {
		for _, uuid := range assignment.GPUUUIDs {
			r.tasksOn[uuid]++
		}
	}
	if plan.CouldCollect && len(queue.Tickets) > 0 {
		r.turns = turnsAmong(queue.Tickets, spec.Priority, placement.RoomWhenIdle(snapshot, spec, enough), plan.Room)
	}
	return r
}

// turnsAmong returns a batch's fair part of a host with so many slots, less those that it has at once.
func turnsAmong(tickets []hostdir.Ticket, priority job.Priority, slots, atOnce int) int {
	rivals := map[string]bool{}
	for _, t := range tickets {
		if t.Priority > priority {
			return 1 // to keep a place in the queue
		}
		if t.Priority == priority {
			rivals[t.User] = true
		}
	}
	return max(slots/(len(rivals)+1)-atOnce, 1)
}

func (s *batchHost) estimateRoom() room {
	b := s.batch
	spec := job.Spec{Person: job.NewPerson(s.snapshot.Login, b.pool.Config.Owner), Priority: b.file.priority}
	spec.Needs = b.file.needs()
	spec.Needs.ShareMiB = cmp.Or(b.file.shareMiB, s.settings.ShareMiB(s.status.PeakMiB)) // there may be no settings yet
	spec.Needs.Indexes = b.config.ProbeOptions(s.target).AllowGPUs
	return roomFor(s.snapshot, spec, s.spoolID)
}

// barsTask reports whether the host's rules keep t from ever starting there.
func (s *batchHost) barsTask(t *taskDef) bool { return s.ruleAgainst(t) != "" }

// isBarred reports whether that is so for all tasks.
func (s *batchHost) isBarred() bool {
	all := s.batch.taskDefs
	return len(all) > 0 && !slices.ContainsFunc(all, func(t *taskDef) bool { return !s.barsTask(t) })
}

// ruleAgainst returns the rule by which the host would never start t, or "".
func (s *batchHost) ruleAgainst(t *taskDef) string {
	if limit := s.snapshot.Queue.Rules.MaxTime; s.room.barred != "" || limit == 0 || t.timeout <= limit {
		return s.room.barred
	}
	return placement.Barred(s.snapshot, job.Spec{Timeout: t.timeout})
}

// usable returns the cards that tasks may get here, busy or not. A drain does not count, since it may end with no client there.
func (s *batchHost) usable() []gpuprobe.GPU {
	allowed, drain := s.batch.config.ProbeOptions(s.target).AllowGPUs, s.snapshot.Queue.Rules.Closed()
	return lists.Filter(s.snapshot.GPUs, func(gpu gpuprobe.GPU) bool {
		isSound := gpu.State != gpuprobe.Unusable || drain != "" && gpu.Reason == drain
		return gpu.IsAmong(allowed) && isSound && gpu.UUID != "" && s.batch.file.request.Fits(gpu)
	})
}

// tasksOn returns how many tasks could be on a card now, with those that are.
func (s *batchHost) tasksOn(gpu gpuprobe.GPU) int {
	if own := s.tally.cards[gpu.UUID]; own > 0 {
		needs := s.batch.file.needs()
		needs.ShareMiB = 0 // others' sharing jobs may have the rest of the card
		return max(own, placement.JobsPerCard(gpu, needs), s.room.tasksOn[gpu.UUID])
	}
	return s.room.tasksOn[gpu.UUID]
}

func (s *batchHost) isOpen(gpu gpuprobe.GPU) bool { return s.tasksOn(gpu) > 0 }

func (s *batchHost) isHeldUp() bool {
	isOverloaded := s.tally.running == 0 && s.snapshot.Overloaded(s.batch.limits()) != ""
	return isOverloaded || time.Since(s.blockedAt) < blockedPause
}

// width is how many tasks could run here at once, with others' work as it was last seen.
func (s *batchHost) width() int {
	each := s.batch.file.request.Count
	switch {
	case s.isHeldUp():
		return 0
	case each == 0:
		return s.settings.Slots
	}
	places := 0
	for _, gpu := range s.snapshot.GPUs {
		if slices.Contains(s.settings.Needs.Indexes, gpu.Index) {
			places += s.tasksOn(gpu)
		}
	}
	return min(places/each, s.settings.Slots, max(s.room.most, s.tally.running))
}

// hasWholeCards reports whether a task that shares none could start here.
func (s *batchHost) hasWholeCards() bool {
	isFree := func(gpu gpuprobe.GPU) bool { return gpu.State == gpuprobe.Free && s.tally.cards[gpu.UUID] == 0 }
	return s.batch.file.request.Count == 0 || s.batch.file.request.JobsOn(lists.Filter(s.usable(), isFree)) > 0
}

// turns is how many more would, if the batch had tasks waiting here.
func (s *batchHost) turns() int {
	if s.isHeldUp() {
		return 0
	}
	return min(s.room.turns, s.settings.Slots)
}
