//go:build linux

package store

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/fleet/fleet/internal/atomicfile"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/spool"
)

func (s *Spool) inbox() string { return spool.InboxDir(s.Dir, s.ID) }

// setUpMail empties the outbox: the client repeats those deliveries, unless it has started the batch afresh.
func (s *Spool) setUpMail(settings spool.Settings) error {
	if err := os.RemoveAll(s.path(outboxDir)); err != nil || len(settings.Peers) == 0 {
		return err
	}
	return errors.Join(os.MkdirAll(s.inbox(), 0o700), os.MkdirAll(s.path(outboxDir), 0o700))
}

// isLetter is false for one that is being written.
func isLetter(name string) bool { return !strings.HasPrefix(name, ".") }

func holdsAny(dir string) (found bool) {
	_ = eachName(dir, func(name string) bool { // what cannot be read is no work
		found = isLetter(name)
		return !found
	})
	return found
}

func (s *Spool) hasWorkWithPeers() bool {
	settings, _ := s.Settings() // with none it has no peers
	if s.HasClient() {
		return false
	}
	// In this order, since a task leaves a peer's folders only when it is in the inbox.
	return s.SeesTasksElsewhere(settings) || holdsAny(s.inbox()) || holdsAny(s.path(outboxDir))
}

// SeesTasksElsewhere reports whether a peer in the same home has tasks that may yet come here.
// Such a peer cannot start this host's worker, so that must stay.
func (s *Spool) SeesTasksElsewhere(settings spool.Settings) bool {
	if settings.Slots == 0 || s.IsPaused() || s.IsCancelled() {
		return false
	}
	folders := []string{queueDir, outboxDir}
	if settings.Priority == job.Low || settings.Retries > 0 || settings.AutoShare != nil {
		folders = []string{queueDir, runningDir, queueDir, outboxDir} // the queue twice, since a task goes back there
	}
	for _, peer := range settings.Peers {
		inbox := string(peer.Inbox.Dir)
		if !exists(inbox) {
			continue
		}
		for _, folder := range folders {
			if holdsAny(filepath.Join(filepath.Dir(inbox), folder)) {
				return true
			}
		}
	}
	return false
}

// ReadMail calls read for each letter in the inbox, by their names, and removes those for which it succeeds.
func (s *Spool) ReadMail(read func(text []byte) error) error {
	letters, err := os.ReadDir(s.inbox())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, letter := range letters {
		if !isLetter(letter.Name()) {
			continue
		}
		name := filepath.Join(s.inbox(), letter.Name())
		text, err := os.ReadFile(name)
		if err != nil {
			return err
		}
		if err := read(text); err != nil {
			return err
		}
		if err := remove(name); err != nil {
			return err
		}
	}
	return err
}

// Accept is Deliver for a task from a peer, which undoes no cancel: neither this spool's, nor one that isCancelled tells of.
func (s *Spool) Accept(delivery spool.Delivery, isCancelled bool) error {
	known, err := s.RecordText(delivery.Entry)
	switch {
	case err != nil || known != "":
		return err
	case isCancelled || s.IsCancelled():
		return s.Append(delivery.Entry, spool.CancelledLine)
	case !s.Code(delivery.Entry.CodeID).Exists():
		return s.Append(delivery.Entry, spool.OutdatedLine)
	}
	return s.Deliver(delivery.Entry, delivery.Spec)
}

// Give hands waiting entries on to a peer, and keeps their Specs in the outbox. It does nothing once the spool is paused.
func (s *Spool) Give(entries []spool.Entry, to spool.Location) error {
	if s.IsPaused() {
		return nil
	}
	var moves []spool.Move
	for _, entry := range entries {
		err := os.Link(s.queuePath(entry), s.path(outboxDir, entry.String()))
		if err != nil && !errors.Is(err, fs.ErrExist) {
			continue // it has been cancelled, or the disk is full
		}
		next := entry
		next.Seq++
		moves = append(moves, spool.Move{Entry: entry, State: spool.Queued, Next: spool.Transfer{Entry: next, To: to}})
	}
	return s.Send(moves)
}

// A Parcel is a task that has been handed on, and may not have arrived.
type Parcel struct {
	spool.Transfer
	from spool.Entry
}

// Outbox returns the parcels. It drops a Spec whose entry was not handed on after all, as after a crash in Give.
func (s *Spool) Outbox() (parcels []Parcel) {
	_ = s.eachEntry(outboxDir, func(entry spool.Entry) bool { // the next client delivers what cannot be read
		record, err := s.Record(entry)
		switch {
		case err != nil:
		case record.State == spool.Queued && record.Sent != nil && record.Sent.Entry.CodeID == entry.CodeID:
			parcels = append(parcels, Parcel{Transfer: *record.Sent, from: entry})
		default:
			s.Forget(Parcel{from: entry})
		}
		return true
	})
	return parcels
}

// Unwrap returns what is to be delivered for a parcel, once the line that allows that is on disk.
func (s *Spool) Unwrap(parcel Parcel) (spool.Delivery, error) {
	if err := atomicfile.Sync(s.recordPath(parcel.from)); err != nil {
		return spool.Delivery{}, err
	}
	spec, err := os.ReadFile(s.path(outboxDir, parcel.from.String()))
	if err == nil && !json.Valid(spec) {
		err = ErrOutdated
	}
	return spool.Delivery{Entry: parcel.Entry, Spec: spec}, err
}

// Forget takes a parcel out of the outbox. If it has not arrived, the next client delivers it.
func (s *Spool) Forget(parcel Parcel) {
	_ = os.Remove(s.path(outboxDir, parcel.from.String())) // else it is delivered again, and ignored
}
