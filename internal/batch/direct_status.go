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
	if i := slices.IndexFunc(b.batchHosts, func(s *batchHost) bool { return s.spoolID == location.Spool }); i >= 0 {
		return b.batchHosts[i]
	}
	return nil
}

// isGone reports whether a host answers, and has lost the spool.
func (b *batch) isGone(location spool.Location) bool {
	return b.hostOf(location) == nil && slices.ContainsFunc(b.batchHosts, func(s *batchHost) bool { return s.target.Name == location.Host && s.session != nil })
}

var jobStates = map[spool.State]job.State{
	spool.Queued: job.Pending, spool.Running: job.Running, spool.Done: job.Done,
	spool.Failed: job.Failed, spool.Lost: job.Failed, spool.Stopped: job.Stopped, spool.Cancelled: job.Stopped,
}

// describe needs the batch's lock.
func (b *batch) describe(t *task) Task {
	d := b.pendingStatus(t)
	d.Host, d.Attempts, d.Kind = t.planned, b.ledger.attempts(t.id), job.KindProcess
	if b.file.inContainers() {
		d.Kind = job.KindContainer
	}
	h := b.ledger.last(t.id)
	var at *batchHost
	if h != nil {
		at, d.Host = b.hostOf(h.To), cmp.Or(t.planned, h.To.Host)
		d.Code = versionOf(h.Entry.CodeID)
	}
	if t.planned != "" {
		d.Code = b.code.version
	}
	switch r := t.home; {
	case r.Task == t.id && (r.State == job.Done || t.planned == "" && h != nil && h.record != nil && h.record.Job == r.Job && (at == nil || b.rerun(t, h, at) == "")):
		d.fillFrom(r, b.home.path(t.folder))
	case t.planned != "":
	case h == nil:
		if d.Note = "not submitted"; b.doubt != "" {
			d.State, d.Note = job.Unknown, b.doubt
		}
	case b.isGone(h.To):
		d.State, d.Note = job.Failed, "lost: its host no longer has the batch's records"
	case at == nil || at.session == nil && !h.is(spool.Done, spool.Failed, spool.Lost, spool.Stopped):
		d.State, d.Note = job.Unknown, "its host does not answer"
	case h.record == nil || b.rerun(t, h, at) != "":
	default:
		r := h.record
		d.ID, d.State, d.ExitCode, d.GPUs, d.GPUUUIDs, d.Started, d.Ended = r.Job, jobStates[r.State], r.ExitCode, r.GPUs, r.GPUUUIDs, r.Started, r.Ended
		switch {
		case !d.State.Ended() && !at.report.Working && !b.submits():
			if d.Note = "the host's worker has died; a resume goes on"; d.State == job.Running {
				d.State = job.Unknown
			}
		case r.State == spool.Queued && at.report.Waiting != "full":
			d.Note = at.report.Waiting
		case r.State == spool.Cancelled:
			d.Note = "cancelled before it started"
		case r.DiskWasFull:
			d.Note = "its host's disk was full"
		case t.vanished == r.Job && r.Job != "":
			d.Note = "its results are no longer on its host"
		}
	}
	if d.State == job.Failed && d.ExitCode == nil {
		d.Note = cmp.Or(d.Note, "lost")
	}
	return d
}

// arrival returns the results of t that are still to be fetched from s.
func (s *batchHost) arrival(t *task) (a arrival, due bool) {
	b := s.batch
	h := b.ledger.last(t.id)
	if !h.is(spool.Done, spool.Failed, spool.Lost, spool.Stopped) || h.To.Spool != s.spoolID || h.record.Job == t.home.Job || h.record.Job == t.vanished || t.again == h {
		return a, false
	}
	r := h.record
	return arrival{task: t, receipt: receipt{homeVersion, t.id, r.Job, jobStates[r.State], r.ExitCode, s.target.Name, b.ledger.attempts(t.id), r.GPUs, r.GPUUUIDs, r.Started, r.Ended, versionOf(r.Entry.CodeID)}}, true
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
		d, h := b.describe(t), b.ledger.last(t.id)
		var at *batchHost
		if h != nil && (d.State != job.Done || d.Results == "") {
			at = b.hostOf(h.To)
		}
		fetching := false
		if at != nil {
			_, fetching = at.arrival(t)
			fetching = fetching && at.unfetched == nil
			open := fetching || !d.State.Ended()
			v.busy = v.busy || open && (at.session != nil || time.Since(at.downAt) < downTimeout)
			v.unplaced = v.unplaced || at.session != nil && d.State == job.Pending && !h.is(spool.Queued)
		}
		if tally.add(d); !fetching && t.hasNews(d) {
			v.changed = append(v.changed, d)
		}
	}
	for _, s := range b.batchHosts {
		v.unplaced = v.unplaced || s.session != nil && !s.isSetUp
		// The worker ends after cleanup. One that tasks of an earlier file keep is not waited for.
		v.busy = v.busy || s.session != nil && s.report.Working && !s.hasStrangers()
	}
	v.Progress, v.busy = tally.progress(), v.busy || v.unplaced
	return v
}

// hasStrangers reports whether tasks that the file does not have are under way here.
func (s *batchHost) hasStrangers() bool {
	for id := range s.batch.ledger {
		if h := s.batch.ledger.last(id); !s.batch.ids[id] && h.To.Spool == s.spoolID && h.is(spool.Queued, spool.Running) {
			return true
		}
	}
	return false
}

func (d directDispatcher) results(err error) ([]hosts.Result[struct{}], error) {
	var results []hosts.Result[struct{}]
	for _, s := range d.batchHosts {
		result := hosts.Result[struct{}]{Host: s.target.Name, Status: hosts.OK, Err: cmp.Or(s.err, s.unfit, s.unfetched, s.unreadable), Warnings: slices.Clone(s.warnings)}
		switch {
		case errors.Is(result.Err, errTwin):
			result.Status = hosts.Skipped
		case remote.IsUnreachable(result.Err):
			result.Status = hosts.Unreachable
		case result.Err != nil:
			result.Status = hosts.Failed
		case s.wanted && s.settings.Most == 0:
			result.Status, result.Err = hosts.Skipped, errors.New(s.whyUnable())
		}
		if s.isSuspect() {
			result.Warnings = append(result.Warnings, fmt.Sprintf("it failed all %d tasks that it ran, so it got no more", s.tally.failed))
		}
		if s.report.Trouble != "" {
			result.Warnings = append(result.Warnings, s.report.Trouble)
		}
		if s.hasStrangers() {
			result.Warnings = append(result.Warnings, strangersWarning)
		}
		results = append(results, result)
	}
	return results, err
}

func (s *batchHost) whyUnable() string {
	switch request := s.batch.file.request; {
	case len(s.snapshot.GPUs) == 0:
		return "no GPUs"
	case len(s.usable()) < request.Count:
		return fmt.Sprintf("%d of its GPUs are usable and of the kind asked for, and a task needs %d", len(s.usable()), request.Count)
	}
	return "max_gpus leaves none for it"
}
