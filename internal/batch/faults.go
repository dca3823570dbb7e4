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
	// blockedPause is how long a host that could start no task, as when its launch lock was held, gets none from others.
	blockedPause = 10 * time.Second
)

// hostFaults is what keeps a host that answers from starting tasks. All that is here needs the batch's lock.
type hostFaults struct {
	full      error // nil while its disks have room
	fullSince time.Time
	endedThen int       // how many tasks had ended there at fullSince
	blockedAt time.Time // when its worker last was blocked
	noDocker  error     // why it could run no container when it was connected
}

// noteFaults makes a host with a full disk unfit for as long as that lasts.
func (s *batchHost) noteFaults() {
	if s.status.IsBlocked() {
		s.blockedAt = time.Now()
	}
	if s.status.FullDisk == "" {
		if s.full != nil && errors.Is(s.unfit, s.full) {
			s.unfit = nil
			s.warn("no task started there for a while, since " + s.full.Error())
			s.batch.updateSettings()
		}
		s.full = nil
		return
	}
	if s.full == nil {
		s.full = disk.Full(s.status.FullDisk)
		s.noteFullSince()
	}
	if s.unfit == nil {
		s.unfit = s.full
	}
}

func (s *batchHost) lacksDocker() bool { return s.noDocker != nil && errors.Is(s.unfit, s.noDocker) }

// noteDocker reports whether the latest probe has found that Docker is back.
func (s *batchHost) noteDocker() (isBack bool) {
	if !s.lacksDocker() || s.snapshot.Docker != nil {
		return false
	}
	s.unfit, s.noDocker = nil, nil
	return true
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

// mayBeBlocked reports whether the host has started none of its tasks, perhaps for a fault of its own, while another is idle.
func (s *batchHost) mayBeBlocked() bool {
	hasOtherReason := s.status.Waiting != "" && !s.status.IsBlocked()
	hasStartedNone := s.tally.waiting > 0 && s.tally.running == 0
	return s.isAble() && hasStartedNone && !hasOtherReason && slices.ContainsFunc(s.batch.batchHosts, (*batchHost).isIdle)
}

// isStuck reports whether the host's disk has been full for long, and none of its tasks is still computing.
func (s *batchHost) isStuck() bool {
	return s.session != nil && disk.IsFull(s.unfit) && time.Since(s.fullSince) > diskTimeout && !s.status.Computing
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
		hasWork := s.tally.waiting+s.tally.running > 0 || s.status.Working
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

// failedForDisk reports whether a task is to run again at no cost in retries, because it failed as its host's disk was full.
func (b *batch) failedForDisk(t *task, a *assignment) bool {
	if !a.is(spool.Failed, spool.Lost) || !a.record.DiskWasFull || b.file.Retries == 0 {
		return false
	}
	// A task may itself be what fills the disks, so each host gets one such try.
	return b.ledger.attempts(t.id)-b.ledger.excused(t.id) <= b.file.Retries+len(b.batchHosts)
}
