// Package straggler decides how long a command that compares hosts waits for the last ones.
package straggler

import "time"

// DefaultGrace is the least time that stragglers get.
const DefaultGrace = time.Second

// A Policy says when a command may go on without the hosts that have not answered.
type Policy struct {
	// Enough reports whether the answers so far will do. With nil, all are waited for.
	Enough func() bool
	// Once there are enough answers, stragglers get as much time as those took, plus Grace.
	Grace time.Duration
	// Hold, if not nil, extends the grace while it returns true.
	Hold func() bool
}

// Await passes answers to take until all that are pending have come, or the
// policy lets the rest go. It returns how many are still pending.
func Await[T any](answers <-chan T, pending int, take func(T), policy Policy) int {
	began := time.Now()
	var (
		graceEnd time.Time
		expired  <-chan time.Time
		held     bool
	)
	for pending > 0 {
		if policy.Enough == nil || !policy.Enough() {
			graceEnd, expired = time.Time{}, nil
		} else {
			if graceEnd.IsZero() {
				graceEnd = time.Now().Add(time.Since(began) + policy.Grace)
			}
			// Each answer renews the grace, since in a large set the rest may be waiting for their turn.
			expired = time.After(max(time.Until(graceEnd), policy.Grace))
		}
		select {
		case answer := <-answers:
			take(answer)
			pending--
		case <-expired:
			wasHeld := held
			held = policy.Hold != nil && policy.Hold()
			if !held && !wasHeld {
				return pending
			}
		}
	}
	return 0
}
