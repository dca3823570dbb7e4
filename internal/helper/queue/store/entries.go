//go:build linux

package store

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/atomicfile"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/spool"
)

func (s *Spool) queuePath(entry spool.Entry) string  { return s.path(queueDir, entry.String()) }
func (s *Spool) recordPath(entry spool.Entry) string { return s.path(recordsDir, entry.String()) }

// RecordText returns the lines of an entry's record; "" if it has none.
func (s *Spool) RecordText(entry spool.Entry) (string, error) {
	text, err := os.ReadFile(s.recordPath(entry))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(text), err
}

// Record returns what is known of an entry.
func (s *Spool) Record(entry spool.Entry) (*spool.Record, error) {
	text, err := s.RecordText(entry)
	return spool.ParseRecord(entry, text), err
}

// Append adds lines to an entry's record.
func (s *Spool) Append(entry spool.Entry, lines string) error {
	return appendText(s.recordPath(entry), lines)
}

// eachRecorded calls visit for the entries that have a record, until it returns false.
func (s *Spool) eachRecorded(visit func(spool.Entry) bool) error {
	return s.eachEntry(recordsDir, visit)
}

func (s *Spool) eachEntry(dir string, visit func(spool.Entry) bool) error {
	return eachName(s.path(dir), func(name string) bool {
		entry, ok := spool.ParseEntry(name)
		return !ok || visit(entry)
	})
}

// Deliver queues an entry, unless the spool has it in any state. spec is the JSON of its job.Spec.
func (s *Spool) Deliver(entry spool.Entry, spec []byte) error {
	known, err := s.RecordText(entry)
	if err != nil || known != "" {
		return err
	}
	err = os.WriteFile(s.queuePath(entry), spec, 0o600)
	if err == nil {
		err = s.Append(entry, spool.QueuedLine) // only now is the delivery whole
	}
	if err != nil {
		return errors.Join(err, remove(s.queuePath(entry)))
	}
	return remove(s.path(cancelledMark))
}

// Send records the moves that are still possible, and takes their entries off the queue.
// They are on disk when it returns, since a move must outlast a power cut before any client hears of it.
func (s *Spool) Send(moves []spool.Move) error {
	var (
		sent   []spool.Entry
		failed error
	)
	for _, move := range moves {
		record, err := s.Record(move.Entry)
		if err != nil {
			failed = err
			continue
		}
		isTaken := move.State == spool.Queued && !s.IsQueued(move.Entry)
		if !record.Is(move.State) || isTaken {
			continue
		}
		if err := s.Append(move.Entry, spool.SentLine(move.Next)); err != nil {
			failed = err
			continue
		}
		sent = append(sent, move.Entry)
	}
	for _, entry := range sent {
		if err := atomicfile.Sync(s.recordPath(entry)); err != nil {
			return err
		}
		if err := remove(s.queuePath(entry)); err != nil {
			return err
		}
	}
	return failed
}

// Cancel takes an entry off the queue, if it is there. line is what its record then says.
func (s *Spool) Cancel(entry spool.Entry, line string) error {
	if !s.IsQueued(entry) {
		return nil
	}
	record, err := s.Record(entry)
	if err != nil {
		return err
	}
	if record.Is(spool.Queued) {
		err = s.Append(entry, line)
	}
	// Even with no room for the line: Repair adds it later.
	return errors.Join(err, remove(s.queuePath(entry)))
}

// CancelIfOutdated cancels a waiting entry that holds no Spec. Without the spool's lock, one that is being delivered looks so too.
func (s *Spool) CancelIfOutdated(entry spool.Entry) error {
	if _, err := s.QueuedSpec(entry, job.NewID()); !errors.Is(err, ErrOutdated) {
		return nil
	}
	return s.Cancel(entry, spool.OutdatedLine)
}

// IsQueued reports whether the entry's Spec lies in the queue.
func (s *Spool) IsQueued(entry spool.Entry) bool { return exists(s.queuePath(entry)) }

// HasQueued reports whether any entry does.
func (s *Spool) HasQueued() bool {
	found := false
	_ = s.eachEntry(queueDir, func(spool.Entry) bool { // a queue that cannot be read has nothing to run
		found = true
		return false
	})
	return found
}

// CountQueued returns how many entries wait.
func (s *Spool) CountQueued() (count int) {
	_ = eachName(s.path(queueDir), func(string) bool { // a queue that cannot be read has nothing to run
		count++
		return true
	})
	return count
}

// FirstQueued returns the n entries of the queue that are to run first, in that order.
func (s *Spool) FirstQueued(n int) ([]spool.Entry, error) {
	var names []string
	err := eachName(s.path(queueDir), func(name string) bool {
		place, _ := slices.BinarySearch(names, name)
		if place >= n {
			return true
		}
		if _, ok := spool.ParseEntry(name); ok {
			names = slices.Insert(names, place, name)
			names = names[:min(len(names), n)]
		}
		return true
	})
	entries := make([]spool.Entry, len(names))
	for i, name := range names {
		entries[i], _ = spool.ParseEntry(name) // it was checked above
	}
	return entries, err
}

// ErrOutdated says that an entry holds no Spec that this fleet can run. Version 1 wrote sh, and a power cut may leave half a file.
var ErrOutdated = errors.New("the task is not described by a Spec")

// QueuedSpec returns the Spec of a waiting entry, as the job with that id.
func (s *Spool) QueuedSpec(entry spool.Entry, id string) (job.Spec, error) {
	text, err := os.ReadFile(s.queuePath(entry))
	if err != nil {
		return job.Spec{}, err
	}
	return parseSpec(text, id)
}

// Repair marks as outdated the entries that wait by their record, and whose Spec is gone. A client then queues them again.
func (s *Spool) Repair() error {
	runs, err := s.Runs()
	if err != nil {
		return err
	}
	return s.eachRecorded(func(entry spool.Entry) bool {
		if s.IsQueued(entry) || slices.ContainsFunc(runs, func(run Run) bool { return run.Entry == entry }) {
			return true
		}
		if record, err := s.Record(entry); err == nil && record.Is(spool.Queued) {
			_ = s.Append(entry, spool.OutdatedLine) // the next client tries again
		}
		return true
	})
}

// Unpack gives each record that clean has packed its own file again.
func (s *Spool) Unpack() error {
	var (
		entry spool.Entry
		text  string
	)
	restore := func() error {
		known, err := s.RecordText(entry)
		if err != nil || len(known) >= len(text) {
			return err
		}
		return os.WriteFile(s.recordPath(entry), []byte(text), 0o600)
	}
	if !exists(s.path(packedFile)) {
		return nil
	}
	err := eachLine(s.path(packedFile), 0, math.MaxInt64, func(packed string) error {
		next, line, ok := spool.ParsePackedLine(packed)
		if !ok {
			return nil
		}
		if next != entry {
			if err := restore(); err != nil {
				return err
			}
			entry, text = next, ""
		}
		text += strings.TrimSpace(line) + "\n"
		return nil
	})
	if err != nil {
		return err
	}
	if err := restore(); err != nil {
		return err
	}
	// A record that a power cut took would let its task be delivered again.
	var failed error
	err = s.eachRecorded(func(entry spool.Entry) bool {
		failed = atomicfile.Sync(s.recordPath(entry))
		return failed == nil
	})
	if err := errors.Join(err, failed, atomicfile.Sync(s.path(recordsDir))); err != nil {
		return err
	}
	return remove(s.path(packedFile))
}
