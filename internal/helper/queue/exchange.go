//go:build linux

package queue

import (
	"context"
	"encoding/json"
	"time"

	"github.com/fleet/fleet/internal/helper/queue/store"
	"github.com/fleet/fleet/internal/helper/queue/task"
	"github.com/fleet/fleet/internal/spool"
)

const (
	// answerTimeout is how long cards are kept for tasks that have been asked for.
	answerTimeout = 30 * time.Second
	// refusalPause follows an answer with no tasks.
	refusalPause = 5 * time.Second
	// freshTime is how long a want may have lain in the inbox, and still be served.
	freshTime = time.Minute
	// mostLetterSize is about how many bytes of tasks go in one letter.
	mostLetterSize = 256 << 10
)

// An exchange passes waiting tasks between a spool and its peers. It rests while a client is there, which knows more.
type exchange struct {
	spool  *store.Spool
	links  map[string]*link // by the spool's id
	isOn   bool
	readAt time.Time
}

func (x *exchange) round() int {
	if location := x.spool.PlanLocation(); location != nil {
		return location.Round
	}
	return 0
}

// receive takes in what has come since the last turn.
func (x *exchange) receive(settings spool.Settings) {
	known := x.links
	x.links, x.isOn = map[string]*link{}, !x.spool.HasClient()
	if !x.isOn {
		return // when it has gone, all offers are made anew
	}
	for _, p := range settings.Peers {
		l := known[p.Spool]
		if l == nil {
			l = &link{Peer: p}
		}
		x.links[p.Spool] = l
		for _, parcel := range l.settle() {
			x.spool.Forget(parcel)
		}
		isUnanswered := !l.wantedAt.IsZero() && time.Since(l.wantedAt) > answerTimeout
		if isUnanswered || time.Since(l.heardAt) > offerLife {
			l.heard, l.ourWant, l.wantedAt = nil, nil, time.Time{}
		}
	}
	if x.spool.ReadMail(x.read) == nil { // else the next turn tries again
		x.readAt = time.Now()
	}
}

func (x *exchange) read(text []byte) error {
	var message letter
	if json.Unmarshal(text, &message) != nil || !message.isSound() {
		return nil //nolint:nilerr // it is dropped, and the next client delivers any tasks that it had
	}
	isCurrent := message.Round == x.round()
	if len(message.Deliveries) > 0 {
		if err := x.spool.Locked(func() error { return x.accept(message.Deliveries, message.IsCancelled || !isCurrent) }); err != nil {
			return err
		}
	}
	if l := x.links[message.From]; l != nil && isCurrent {
		l.hear(message, time.Since(x.readAt) < freshTime)
	}
	return nil
}

func (x *exchange) accept(deliveries []spool.Delivery, areCancelled bool) error {
	if err := x.spool.Unpack(); err != nil { // a packed record too keeps a task from running twice
		return err
	}
	for _, delivery := range deliveries {
		if err := x.spool.Accept(delivery, areCancelled); err != nil {
			return err
		}
	}
	return nil
}

// bestOffer returns the link to the peer that has most tasks to give, or nil. One that has been asked stays the choice.
func (x *exchange) bestOffer() (best *link) {
	for _, l := range x.links {
		switch {
		case l.heard == nil || l.isDown() || !x.spool.Code(l.heard.CodeID).Exists():
		case !l.wantedAt.IsZero():
			return l
		case best == nil || l.heard.Count > best.heard.Count || l.heard.Count == best.heard.Count && l.Spool < best.Spool:
			best = l
		}
	}
	return best
}

// ask has the next send ask for tasks, unless that is under way.
func (l *link) ask(wanted *want) {
	if wanted != nil && l.wantedAt.IsZero() {
		l.ourWant, l.wantedAt = wanted, time.Now()
	}
}

// send serves the peers' wants, and tells each what is new. upcoming are the first of about so many entries that wait.
func (x *exchange) send(ctx context.Context, upcoming []spool.Entry, waiting int) {
	if !x.isOn {
		return
	}
	if len(x.links) == 0 || x.spool.IsPaused() || x.spool.IsCancelled() {
		upcoming = nil
	}
	for _, l := range x.links {
		if l.theirWant != nil && l.isFound && l.call == nil && !l.isDown() {
			given := x.movable(upcoming, l.theirWant.due(waiting, len(x.links)), l.theirWant.is)
			l.theirWant = nil
			_ = x.spool.Locked(func() error { return x.spool.Give(given, l.Location) }) // the outbox tells what has left
			waiting -= len(given)
		}
	}
	own, parcels := x.offer(upcoming, waiting), map[string][]store.Parcel{}
	for _, parcel := range x.spool.Outbox() {
		if x.links[parcel.To.Spool] == nil {
			x.spool.Forget(parcel)
		}
		parcels[parcel.To.Spool] = append(parcels[parcel.To.Spool], parcel)
	}
	for id, l := range x.links {
		hasNews := l.ourWant != nil || l.owesAnswer || len(parcels[id]) > 0 || isNews(l.told, own, time.Since(l.toldAt))
		switch {
		case !hasNews || l.call != nil || l.isDown():
		case !l.isFound:
			l.search(ctx, x.spool.Wake)
		default:
			x.write(ctx, l, own, parcels[id])
		}
	}
}

func (x *exchange) write(ctx context.Context, to *link, own *offer, parcels []store.Parcel) {
	message := letter{
		Version: letterVersion, From: x.spool.ID, Round: x.round(), Offer: own, Want: to.ourWant,
		IsAnswer: to.owesAnswer, IsCancelled: x.spool.IsCancelled(),
	}
	to.ourWant, to.owesAnswer = nil, false
	size, count := 0, 0
	for ; count < len(parcels) && size < mostLetterSize; count++ {
		if delivery, err := x.spool.Unwrap(parcels[count]); err == nil { // else it is left to the next client
			message.Deliveries = append(message.Deliveries, delivery)
			size += len(delivery.Spec)
		}
	}
	to.post(ctx, x.spool.Wake, message, parcels[:count])
}

// offer returns nil if none of the entries can move.
func (x *exchange) offer(upcoming []spool.Entry, waiting int) *offer {
	var own offer
	first := x.movable(upcoming, 1, func(k kind) bool {
		own.kind = k
		return true
	})
	if len(first) == 0 {
		return nil
	}
	own.Count = max(waiting, 1)
	own.AreFew = own.Count <= len(x.links)
	return &own
}

// movable returns up to n of the entries that still wait, have no checkpoint here, and are of a kind that is wanted.
func (x *exchange) movable(entries []spool.Entry, n int, isWanted func(kind) bool) (found []spool.Entry) {
	results := spool.ResultsDir(x.spool.Dir)
	for _, entry := range entries {
		if len(found) >= n {
			break
		}
		spec, err := x.spool.QueuedSpec(entry, x.spool.ID)
		if err == nil && !task.HasCheckpoint(results, spec.Task) && isWanted(kind{Outline: outline(spec), CodeID: entry.CodeID}) {
			found = append(found, entry)
		}
	}
	return found
}

// isBusy reports whether a peer has yet to hear something that it waits for, or to answer.
func (x *exchange) isBusy() bool {
	for _, l := range x.links {
		if !l.isDown() && (l.told != nil || l.owesAnswer || l.isFound && l.call != nil || !l.wantedAt.IsZero()) {
			return true
		}
	}
	return false
}

// awaitCalls is for a worker that has cancelled them, and is to leave no process behind.
func (x *exchange) awaitCalls() {
	for _, l := range x.links {
		if l.call != nil {
			<-l.call
		}
	}
}
