package batch

import (
	"errors"
	"slices"
	"time"

	"github.com/fleet/fleet/internal/disk"
	"github.com/fleet/fleet/internal/spool"
)

const (
	// diskTimeout is how long a client with nothing else to do waits for room on a full disk.
	diskTimeout = 30 * time.Second
	// lockPause is how long a host whose launch lock was held gets no tasks from others.
	lockPause = 10 * time.Second
)

// hostFaults is what keeps a host that answers from starting tasks. All that is here needs the batch's lock.
type hostFaults struct {
	full      error // nil while its disks have room
	fullSince time.Time
	endedThen int       // how many tasks had ended there at fullSince
	lockedAt  time.Time // when its worker last could not get the launch lock
}

// noteFaults makes a host with a full disk unfit for as long as that lasts.
func (s *batchHost) noteFaults(report spool.Report) {
	if report.Waiting == spool.WaitingForLock {
		s.lockedAt = time.Now()
	}
	if report.FullDisk == "" {
		if s.full != nil && errors.Is(s.unfit, s.full) {
			s.unfit = nil
			s.warn("no task started there for a while, since " + s.full.Error())
			s.batch.settle()
		}
		s.full = nil
		return
	}
	if s.full == nil {
		s.full = disk.Full(report.FullDisk)
		s.noteFullSince()
	}
	if s.unfit == nil {
		s.unfit = s.full
	}
}

// noteFullSince starts the clock, unless the disk was full before and no task has got through since.
func (s *batchHost) noteFullSince() {
	ended := s.tally.done + s.tally.failed
	if s.fullSince.IsZero() || ended != s.endedThen {
		s.fullSince, s.endedThen = time.Now(), ended
	}
}

func (s *batchHost) warn(warning string) {
	if !slices.Contains(s.warnings, warning) {
		s.warnings = append(s.warnings, warning)
	}
}

// mayBeLockedOut reports whether the host has started none of its tasks, perhaps for a held launch lock, while another host is idle.
func (s *batchHost) mayBeLockedOut() bool {
	hasOtherReason := s.report.Waiting != "" && s.report.Waiting != spool.WaitingForLock
	return s.isAble() && s.tally.waiting > 0 && s.tally.running == 0 && !hasOtherReason && slices.ContainsFunc(s.batch.batchHosts, (*batchHost).isIdle)
}

// isStuck reports whether the host's disk has been full for long, and none of its tasks is still computing.
func (s *batchHost) isStuck() bool {
	return s.session != nil && disk.IsFull(s.unfit) && time.Since(s.fullSince) > diskTimeout && !s.report.Computing
}

// waitsOnlyForRoom reports whether all that is left to do lies on stuck hosts.
func (b *batch) waitsOnlyForRoom() bool {
	if !slices.ContainsFunc(b.batchHosts, (*batchHost).isStuck) {
		return false
	}
	for _, s := range b.batchHosts {
		if s.session == nil {
			continue
		}
		hasWork := s.tally.waiting+s.tally.running > 0 || s.report.Working
		if hasWork && !s.isStuck() && !b.Detach {
			return false
		}
		isDue := func(t *task) bool { _, due := s.arrival(t); return due }
		if !b.Detach && s.unfetched == nil && slices.ContainsFunc(b.tasks, isDue) {
			return false
		}
	}
	return true
}

// failedForDisk reports whether h is to run again at no cost in retries, because it failed as its host's disk was full.
func (b *batch) failedForDisk(t *task, h *assignment) bool {
	// A task may itself be what fills the disks, so each host gets one such try.
	return h.is(spool.Failed, spool.Lost) && h.record.DiskWasFull && b.file.Retries > 0 && b.ledger.attempts(t.id) <= b.file.Retries+len(b.batchHosts)
}
