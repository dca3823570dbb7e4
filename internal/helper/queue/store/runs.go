//go:build linux

package store

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/atomicfile"
	"github.com/fleet/fleet/internal/helper/flock"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/spool"
)

// A Run is an entry that has left the queue to become a job, and whose end is not on record yet.
type Run struct {
	Entry spool.Entry `json:"entry"`
	Job   string      `json:"job"`
}

func (s *Spool) runPath(run Run) string { return s.path(runningDir, run.Entry.String()+"+"+run.Job) }

// Runs lists the runs.
func (s *Spool) Runs() ([]Run, error) {
	var runs []Run
	err := eachName(s.path(runningDir), func(file string) bool {
		name, id, _ := strings.Cut(file, "+")
		if entry, ok := spool.ParseEntry(name); ok && job.IsID(id) {
			runs = append(runs, Run{Entry: entry, Job: id})
		}
		return true
	})
	return runs, err
}

// Take makes a run of a waiting entry. It reports false if the entry no longer waits, or the batch is paused.
func (s *Spool) Take(run Run) (bool, error) {
	record, err := s.Record(run.Entry)
	if err != nil || !s.IsQueued(run.Entry) || s.IsPaused() {
		return false, err
	}
	if !record.Is(spool.Queued) {
		return false, remove(s.queuePath(run.Entry)) // left by a delivery or a move that was cut short
	}
	err = os.Rename(s.queuePath(run.Entry), s.runPath(run))
	return err == nil, err
}

// A Phase is what a run's runner is doing.
type Phase int

// The phases of a run.
const (
	Abandoned Phase = iota // it has no runner; its job may still run
	Computing
	Gathering // the job has ended, and given up its cards
)

// PhaseOf reads the lock that a runner has on its run: an exclusive one while it is Computing, and then a shared one.
func (s *Spool) PhaseOf(run Run) Phase {
	file, err := os.OpenFile(s.runPath(run), os.O_RDWR, 0)
	if err != nil {
		return Gathering // it has ended just now
	}
	defer file.Close()
	switch {
	case flock.Lock(file, flock.Shared, 0) != nil:
		return Computing
	case flock.Lock(file, flock.Exclusive, 0) != nil:
		return Gathering
	}
	return s.oldRunnersPhase(run)
}

// A Hold is a runner's lock on its run.
type Hold struct {
	Run
	spool *Spool
	file  *os.File
}

// ErrHasRunner says that a run has a runner, or needs none any more.
var ErrHasRunner = errors.New("the task has a runner already")

// Hold makes the caller the run's runner.
func (s *Spool) Hold(run Run) (*Hold, error) {
	file, err := os.OpenFile(s.runPath(run), os.O_RDWR, 0)
	if err != nil {
		return nil, ErrHasRunner
	}
	// PhaseOf has the lock for a moment. A runner that had it longer may have concluded the run.
	if flock.Lock(file, flock.Exclusive, probeTimeout) != nil || !exists(s.runPath(run)) {
		file.Close()
		return nil, ErrHasRunner
	}
	return &Hold{Run: run, spool: s, file: file}, nil
}

// Spec returns the run's Spec, with its ID. For a run of version 1 it has only what is needed to gather the results.
func (h *Hold) Spec() (job.Spec, error) {
	text, err := os.ReadFile(h.file.Name())
	if err != nil {
		return job.Spec{}, err
	}
	if isOldTask(text) {
		return h.spool.readOldTask(h.Run)
	}
	return parseSpec(text, h.Job)
}

func parseSpec(text []byte, id string) (job.Spec, error) {
	var spec job.Spec
	if err := json.Unmarshal(text, &spec); err != nil || spec.Task == nil {
		return spec, ErrOutdated
	}
	spec.ID = id
	if err := spec.Check(); err != nil {
		return spec, errors.Join(ErrOutdated, err)
	}
	return spec, nil
}

// Begin records that the job starts. Once that is on disk, only this runner can let the entry start again.
func (h *Hold) Begin(cards job.Assignment) error {
	s := h.spool
	if err := os.WriteFile(s.path(cleanupDueMark), nil, 0o600); err != nil {
		return err
	}
	if err := s.Append(h.Entry, spool.RunningLine(h.Job, time.Now(), cards)); err != nil {
		return err
	}
	return atomicfile.Sync(s.recordPath(h.Entry))
}

// BeginGathering tells the worker that the run no longer takes a slot.
func (h *Hold) BeginGathering() {
	_ = flock.Lock(h.file, flock.Shared, 0) // nobody else has the lock
}

// PutBack returns an entry whose job has not run to the queue. It needs the spool's lock, and ends the hold.
func (h *Hold) PutBack() error {
	s := h.spool
	record, err := s.Record(h.Entry)
	if err != nil {
		return err
	}
	if !record.Is(spool.Queued) {
		if err := s.Append(h.Entry, spool.QueuedLine); err != nil {
			return err
		}
	}
	if err := os.Rename(h.file.Name(), s.queuePath(h.Entry)); err != nil {
		return err
	}
	h.file.Close()
	if s.IsCancelled() {
		return s.Cancel(h.Entry, spool.CancelledLine)
	}
	return nil
}

// Conclude adds lines to the record of an entry that is still running, queues the retry that the record asks for,
// and removes the run. It needs the spool's lock, and may be repeated after a crash at any point.
func (h *Hold) Conclude(lines string) error {
	s := h.spool
	record, err := s.Record(h.Entry)
	if err == nil && record.Is(spool.Running) {
		if err := s.Append(h.Entry, lines); err != nil {
			return err
		}
		record, err = s.Record(h.Entry)
	}
	if err != nil {
		return err
	}
	// Any other entry is a client's order, and that client's to deliver.
	if next := record.Sent; next != nil && next.To.Spool == s.ID && (next.Entry.Retries > 0 || record.IsExcused()) {
		if spec, err := h.nextSpec(record); err == nil && !s.IsCancelled() {
			// A client repeats a delivery that has failed, but a task that has yielded is to go on without one.
			if err := s.Deliver(next.Entry, spec); hostdir.IsDiskFull(err) && record.IsExcused() {
				return err
			}
		}
	}
	if err := remove(h.file.Name()); err != nil {
		return err
	}
	s.forgetOldRunner(h.Run)
	return h.file.Close()
}

// nextSpec returns the JSON of the task's next attempt, after the one that has this record.
func (h *Hold) nextSpec(record *spool.Record) ([]byte, error) {
	text, err := os.ReadFile(h.file.Name())
	if err != nil || isOldTask(text) {
		return text, err
	}
	spec, err := parseSpec(text, h.Job)
	if err != nil {
		return nil, err
	}
	spec.ID = ""
	record.Inform(spec.Task)
	return json.Marshal(spec)
}
