//go:build linux

package queue

import (
	"time"

	"github.com/fleet/fleet/internal/helper/queue/store"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/spool"
)

const letterVersion = 1

// A letter is what one worker tells another. A host offers its waiting tasks, and one that has room then asks for some.
// Any letter may be lost or come twice: only the sender's record allows a task to be delivered.
type letter struct {
	Version int    `json:"version"`
	From    string `json:"from"` // the spool's id
	Round   int    `json:"round"`

	Offer *offer `json:"offer,omitempty"` // nil takes the last one back
	Want  *want  `json:"want,omitempty"`

	// IsAnswer says that the receiver's last Want has got all that it will.
	IsAnswer   bool             `json:"is_answer,omitempty"`
	Deliveries []spool.Delivery `json:"deliveries,omitempty"`
	// IsCancelled says that the sender was cancelled while they were on their way.
	IsCancelled bool `json:"is_cancelled,omitempty"`
}

func (l letter) isSound() bool {
	return l.Version == letterVersion && (l.Offer == nil || l.Offer.Outline.Task != nil) && (l.Want == nil || l.Want.Outline.Task != nil)
}

// A kind is tasks that a host can run either all or none of.
type kind struct {
	Outline job.Spec `json:"outline"`
	CodeID  string   `json:"code_id"`
}

func (k kind) is(other kind) bool {
	return k.CodeID == other.CodeID && areAlike(k.Outline, other.Outline)
}

// An offer says that about Count tasks wait and could move, and of which kind the first is.
type offer struct {
	kind
	Count int `json:"count"`
	// AreFew says that not every peer could get one, so that none of them should keep cards for it.
	AreFew bool `json:"are_few,omitempty"`
}

// A want asks for as many tasks as could start now, and for up to Most if plenty wait.
type want struct {
	kind
	Count int `json:"count"`
	Most  int `json:"most"`
}

const (
	// mostGiven bounds one answer.
	mostGiven = 50
	// An offer is repeated after offerRefresh, and lapses after offerLife, as when its host has died.
	offerRefresh, offerLife = 5 * time.Minute, 16 * time.Minute
	// offerPause is the least time between two letters that only correct an offer.
	offerPause = 10 * time.Second
)

// isNews reports whether a peer that was told one offer so long ago is to hear of another.
func isNews(told, now *offer, since time.Duration) bool {
	if told == nil || now == nil {
		return (told == nil) != (now == nil)
	}
	hasChanged := !told.is(now.kind) || told.AreFew != now.AreFew
	return since >= offerRefresh || hasChanged && since >= offerPause
}

// wantFor returns what a host with room for so many tasks asks for, or nil.
// Until a task has succeeded there it asks for little, since a host that fails each at once would swallow the batch.
func wantFor(offered kind, room int, history store.History) *want {
	switch {
	case room == 0 || isSuspect(history):
		return nil
	case history.HasSucceeded:
		return &want{kind: offered, Count: room, Most: mostGiven}
	case history.Failures > 0:
		room = 1
	}
	return &want{kind: offered, Count: room, Most: room}
}

func isSuspect(history store.History) bool {
	const enoughToTell = 2
	return !history.HasSucceeded && history.Failures >= enoughToTell
}

// due returns how many of so many waiting tasks a want gets. More than could start saves a login for each short task.
func (w want) due(waiting, peers int) int {
	return min(max(w.Count, waiting/(peers+1)/2), w.Most, mostGiven)
}
