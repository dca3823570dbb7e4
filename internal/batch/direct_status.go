package batch

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/spool"
	"github.com/fleet/fleet/remote"
)

func (b *batch) hostOf(location spool.Location) *batchHost {
	for _, s := range b.batchHosts {
		if s.spoolID == location.Spool {
			return s
		}
	}
	return nil
}

// isGone reports whether a host answers, and has lost the spool.
func (b *batch) isGone(location spool.Location) bool {
	answers := func(s *batchHost) bool { return s.target.Name == location.Host && s.session != nil }
	return b.hostOf(location) == nil && slices.ContainsFunc(b.batchHosts, answers)
}

// describe needs the batch's lock.
func (b *batch) describe(t *task) Task {
	d := b.pendingStatus(t)
	d.Host = t.planned
	d.Attempts = b.ledger.attempts(t.id)
	d.Kind = job.KindProcess
	if b.file.inContainers() {
		d.Kind = job.KindContainer
	}
	a := b.ledger.last(t.id)
	var at *batchHost
	if a != nil {
		at = b.hostOf(a.To)
		d.Host = cmp.Or(t.planned, a.To.Host)
		d.Code = versionOf(a.Entry.CodeID)
	}
	if t.planned != "" {
		d.Code = b.code.version
	}
	switch {
	case t.isDoneAtHome() || b.hasLastRunAtHome(t, a, at):
		d.fillFrom(t.home, b.home.path(t.folder))
	case t.planned != "":
	case a == nil && b.doubt != "":
		d.State, d.Note = job.Unknown, b.doubt
	case a == nil:
		d.Note = notSubmitted
	case b.isGone(a.To):
		d.State, d.Note = job.Failed, "lost: its host no longer has the batch's records"
	case at == nil || at.session == nil && !a.hasRun():
		d.State, d.Note = job.Unknown, "its host does not answer"
	case a.record != nil && b.rerun(t, a, at) == "":
		at.describeRecord(&d, t, a.record)
	}
	if d.State == job.Failed && d.ExitCode == nil {
		d.Note = cmp.Or(d.Note, "lost")
	}
	return d
}

// hasLastRunAtHome reports whether the results that are here are those of a, and no other run is to follow.
func (b *batch) hasLastRunAtHome(t *task, a *assignment, at *batchHost) bool {
	if t.home.Task != t.id || t.planned != "" || a == nil || a.record == nil {
		return false
	}
	return a.record.Job == t.home.Job && (at == nil || b.rerun(t, a, at) == "")
}

func (s *batchHost) describeRecord(d *Task, t *task, r *spool.Record) {
	d.ID, d.State, d.ExitCode = r.Job, r.State.OfJob(), r.ExitCode
	d.GPUs, d.GPUUUIDs, d.Started, d.Ended = r.GPUs, r.GPUUUIDs, r.Started, r.Ended
	switch {
	case r.State == spool.Queued && s.isPaused():
		d.Note = spool.WaitingForResume
	case !d.State.Ended() && !s.status.Working && !s.batch.submits():
		d.Note = "the queue on its host has stopped; run the batch again to go on"
		if d.State == job.Running {
			d.State = job.Unknown
		}
	case r.State == spool.Queued && !s.wanted && s.batch.ledger.hasCheckpoint(t.id):
		d.Note = "its checkpoint is on a host that is not named; name it, or --cancel there to start the task anew"
	case r.State == spool.Queued && s.status.Waiting != spool.WaitingForSlot:
		d.Note = s.status.Waiting
	case r.Outdated:
		d.Note = "its host could not run it as it was queued; run the batch again to go on"
	case r.State == spool.Cancelled:
		d.Note = "cancelled before it started"
	case r.DiskWasFull:
		d.Note = "its host's disk was full"
	case t.vanished == r.Job && r.Job != "":
		d.Note = "its results are no longer on its host"
	case t.again != nil && t.again.record == r && s.batch.checkpointHost(t) == s:
		d.Note = "its checkpoint is on a host that cannot run it; leave that host out to start the task anew"
	default:
		d.Note = endNote(r)
	}
}

func endNote(r *spool.Record) string {
	return job.Exit{Outgrown: r.Outgrown, Strayed: r.Strayed}.Reason()
}

// arrival returns the results of t that are still to be fetched from s.
func (s *batchHost) arrival(t *task) (arrival, bool) {
	a := s.batch.ledger.last(t.id)
	if !a.hasRun() || a.To.Spool != s.spoolID || t.again == a {
		return arrival{}, false
	}
	r := a.record
	if r.Job == t.home.Job || r.Job == t.vanished {
		return arrival{}, false
	}
	return arrival{task: t, receipt: receipt{
		Version: homeVersion, Task: t.id, Job: r.Job, State: r.State.OfJob(), ExitCode: r.ExitCode,
		Host: s.target.Name, Attempts: s.batch.ledger.attempts(t.id), GPUs: r.GPUs, GPUUUIDs: r.GPUUUIDs,
		Started: r.Started, Ended: r.Ended, Code: versionOf(r.Entry.CodeID), Note: endNote(r),
	}}, true
}

// A survey is every task's state at one moment.
type survey struct {
	Progress
	changed  []Task
	busy     bool // more is to come while this client stays
	unplaced bool // some task is not yet where it is to wait
}

func (b *batch) survey() survey {
	var (
		v     survey
		tally progressTally
	)
	for _, t := range b.tasks {
		d, a := b.describe(t), b.ledger.last(t.id)
		var at *batchHost
		if a != nil && (d.State != job.Done || d.Results == "") {
			at = b.hostOf(a.To)
		}
		fetching := false
		if at != nil {
			_, fetching = at.arrival(t)
			fetching = fetching && at.unfetched == nil
			isHeldBack := at.isPaused() && a.is(spool.Queued)
			open := fetching || !d.State.Ended() && !isHeldBack
			v.busy = v.busy || open && (at.session != nil || time.Since(at.downAt) < downTimeout)
			v.unplaced = v.unplaced || at.session != nil && d.State == job.Pending && !a.is(spool.Queued)
		}
		tally.add(d)
		if !fetching && t.hasNews(d) {
			v.changed = append(v.changed, d)
		}
	}
	for _, s := range b.batchHosts {
		v.unplaced = v.unplaced || s.session != nil && !s.isSetUp || s.lacksNews()
		// The worker ends after cleanup. One that tasks of an earlier file keep is not waited for.
		v.busy = v.busy || s.session != nil && s.status.Working && !s.hasRemovedTasks() && !s.isPaused()
	}
	v.Progress = tally.progress()
	v.busy = v.busy || v.unplaced
	return v
}

// hasRemovedTasks reports whether tasks that the file does not have are under way here.
func (s *batchHost) hasRemovedTasks() bool {
	return len(s.removedTasks(spool.Queued, spool.Running)) > 0
}

func (d directDispatcher) results(err error) ([]hosts.Result[struct{}], error) {
	var results []hosts.Result[struct{}]
	for _, s := range d.batchHosts {
		result := hosts.Result[struct{}]{Host: s.target.Name, Status: hosts.OK, Warnings: slices.Clone(s.warnings)}
		result.Err = cmp.Or(s.err, s.unfit, s.unfetched, s.unreadable)
		switch {
		case errors.Is(result.Err, errTwin), hosts.LacksData(result.Err):
			result.Status = hosts.Skipped
		case remote.IsUnreachable(result.Err):
			result.Status = hosts.Unreachable
		case result.Err != nil:
			result.Status = hosts.Failed
		case s.wanted && (s.settings.Slots == 0 || s.isBarred()):
			result.Status, result.Err = hosts.Skipped, errors.New(s.whyUnable())
		}
		if s.isSuspect() {
			result.Warnings = append(result.Warnings, fmt.Sprintf("it failed all %d tasks that it ran, so it got no more", s.tally.failed))
		}
		if s.status.Trouble != "" {
			result.Warnings = append(result.Warnings, s.status.Trouble)
		}
		result.Warnings = append(result.Warnings, s.status.CannotNotify...)
		if s.hasRemovedTasks() {
			result.Warnings = append(result.Warnings, removedTasksWarning)
		}
		results = append(results, result)
	}
	return results, err
}

func (s *batchHost) whyUnable() string {
	request := s.batch.file.request
	switch {
	case s.isBarred():
		return s.ruleAgainst(s.batch.taskDefs[0])
	case len(s.snapshot.GPUs) == 0:
		return "no GPUs"
	case len(s.usable()) < request.Count:
		return fmt.Sprintf("%d of its GPUs are usable and of the kind asked for, and a task needs %d", len(s.usable()), request.Count)
	case request.Count > 0 && request.JobsOn(s.usable()) == 0:
		return fmt.Sprintf("a task needs %d GPUs of one vendor", request.Count)
	}
	return "max_gpus leaves none for it"
}
