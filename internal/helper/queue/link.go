//go:build linux

package queue

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/helper/peer"
	"github.com/fleet/fleet/internal/helper/queue/store"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/internal/spool"
)

const (
	postTimeout = 20 * time.Second
	// The pause after a failure doubles up to longestPause. It is long where no login has worked, since refused ones add up to a ban.
	pauseAfterPost, pauseAfterSearch, longestPause = 5 * time.Second, 10 * time.Minute, time.Hour
)

// A link is a worker's line to one peer. It has one call under way at a time, so that letters keep their order.
type link struct {
	spool.Peer

	isFound bool
	login   *job.Peer    // nil if this host sees the inbox itself
	call    chan outcome // nil unless one is under way
	pause   time.Duration
	retryAt time.Time

	heard   *offer
	heardAt time.Time
	told    *offer
	toldAt  time.Time

	theirWant  *want // that has yet to be served
	owesAnswer bool
	ourWant    *want     // that has yet to be posted
	wantedAt   time.Time // zero once it has been answered
	refusedAt  time.Time // when the last answer with no tasks came
}

// An outcome is that of a search for the peer, or of a letter to it.
type outcome struct {
	err     error
	login   *job.Peer
	letter  *letter // nil for a search
	parcels []store.Parcel
}

func (l *link) isDown() bool { return time.Now().Before(l.retryAt) }

// begin runs a call in the background, so that a peer which hangs holds up no task.
func (l *link) begin(wake func(), call func() outcome) {
	done := make(chan outcome, 1)
	l.call = done
	go func() {
		done <- call()
		wake()
	}()
}

func (l *link) search(ctx context.Context, wake func()) {
	inbox := l.Inbox
	l.begin(wake, func() outcome {
		login, err := peer.Find(ctx, inbox)
		return outcome{login: login, err: err}
	})
}

func (l *link) post(ctx context.Context, wake func(), message letter, parcels []store.Parcel) {
	login, inbox := l.login, string(l.Inbox.Dir)
	l.begin(wake, func() outcome {
		return outcome{letter: &message, parcels: parcels, err: putLetter(ctx, login, inbox, message)}
	})
}

// putLetter leaves a letter in an inbox. By ssh it also starts the worker there; in a shared home that looks by itself.
func putLetter(ctx context.Context, login *job.Peer, inbox string, message letter) error {
	text, err := json.Marshal(message)
	if err != nil {
		return err
	}
	name := fmt.Sprintf("%s-%d", message.From, time.Now().UnixNano())
	script := sh.Script{
		Vars: []sh.Var{{Name: "inbox", Value: inbox}, {Name: "name", Value: name}, {Name: "text", Value: string(text)}},
		Text: `umask 077; cd "$inbox" || exit
			{ printf %s "$text" >".$name" && mv ".$name" "$name"; } || { rm -f ".$name"; exit 1; }
			echo posted`,
	}
	if login != nil {
		script.Text += "; sh ../program work"
	}
	output, err := peer.Run(ctx, login, script.Source(), postTimeout)
	if strings.HasSuffix(output, "posted\n") { // a login's rc files may print too
		return nil
	}
	return errors.Join(errors.New("the letter was not taken"), err)
}

// settle takes note of a call that has ended, and returns the parcels that have arrived by it.
func (l *link) settle() []store.Parcel {
	var result outcome
	select {
	case result = <-l.call:
		l.call = nil
	default:
		return nil
	}
	switch {
	case result.err != nil:
		least := pauseAfterPost
		if result.letter == nil {
			least = pauseAfterSearch
		}
		l.pause = min(max(2*l.pause, least), longestPause)
		l.retryAt = time.Now().Add(l.pause)
		l.ourWant, l.theirWant, l.wantedAt = nil, nil, time.Time{}
		return nil
	case result.letter == nil:
		l.isFound, l.login = true, result.login
	default:
		l.told, l.toldAt = result.letter.Offer, time.Now()
	}
	l.pause = 0
	return result.parcels
}

// hear takes in a letter. isFresh is false for one that may have lain for long, so that its sender may be gone.
func (l *link) hear(message letter, isFresh bool) {
	l.heard, l.heardAt = message.Offer, time.Now()
	if l.isFound {
		l.retryAt = time.Time{}
	}
	if message.IsAnswer {
		l.wantedAt = time.Time{}
		if len(message.Deliveries) == 0 {
			l.refusedAt = time.Now()
		}
	}
	if message.Want != nil {
		l.owesAnswer = true
		if isFresh {
			l.theirWant = message.Want
		}
	}
}
