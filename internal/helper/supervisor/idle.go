//go:build linux

package supervisor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/helper/proc"
	"github.com/fleet/fleet/internal/helper/terminal"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/units"
)

const (
	// longestWarning is the most time between the warning and the stop. It is a quarter of a short limit.
	longestWarning = 10 * time.Minute
	noteTimeout    = 10 * time.Second
)

type idleAction int

const (
	keepWatching idleAction = iota
	warnOfStop
	stopNow
)

// An idleTimer counts by the clock that nobody can set.
type idleTimer struct {
	limit         time.Duration
	since, warned time.Time
}

func (t *idleTimer) warning() time.Duration { return min(t.limit/4, longestWarning) }

// next takes in a sample. The job always gets the whole of its warning, however late that has come.
func (t *idleTimer) next(isIdle bool, now time.Time) idleAction {
	switch {
	case !isIdle:
		t.since, t.warned = time.Time{}, time.Time{}
	case t.since.IsZero():
		t.since = now
	case t.warned.IsZero() && now.Sub(t.since) >= t.limit-t.warning():
		t.warned = now
		return warnOfStop
	case !t.warned.IsZero() && now.Sub(t.warned) >= t.warning():
		return stopNow
	}
	return keepWatching
}

// areAllIdle is false if one of the job's cards cannot be read, or is not listed.
func areAllIdle(cards []gpuprobe.GPU, uuids []string) bool {
	isNotIdle := func(uuid string) bool {
		return !slices.ContainsFunc(cards, func(gpu gpuprobe.GPU) bool { return gpu.UUID == uuid && !gpu.IdleSince.IsZero() })
	}
	return len(uuids) > 0 && !slices.ContainsFunc(uuids, isNotIdle)
}

// hasBeenIdleTooLong also warns the job when that is about to be so.
func (j *Job) hasBeenIdleTooLong(ctx context.Context, timer *idleTimer, cards []gpuprobe.GPU) bool {
	if timer.limit == 0 {
		return false
	}
	isIdle := areAllIdle(cards, j.spec.Assigned.GPUUUIDs)
	cure := "they are used"
	if isIdle && j.spec.IdleTimeout == 0 { // a shell that has not asked for it
		isIdle, cure = j.IsUnattended(), "it is used"
	}
	action := timer.next(isIdle, time.Now())
	if action == warnOfStop {
		j.warn(ctx, fmt.Sprintf("the job's GPUs have been idle for %s; it will be stopped in %s unless %s",
			units.Span(time.Since(timer.since)), units.Span(timer.warning()), cure))
	}
	return action == stopNow
}

// IsUnattended reports whether a shell waits at its prompt with nobody there. An editor, a tunnel
// and a second terminal each have a process within the job.
func (j *Job) IsUnattended() bool {
	return proc.IsOnlyAPrompt(job.Mark(j.spec.ID), j.containerID) && terminal.IsUnwatched(j.dirs, j.spec.ID)
}

func (j *Job) warn(ctx context.Context, text string) {
	if tell := j.onWarning.Load(); tell != nil {
		go (*tell)(text)
	}
	ctx, cancel := context.WithTimeout(ctx, noteTimeout)
	defer cancel()
	_ = j.Runtime.Note(ctx, text) // an image may have no sh to print it
}

// OnWarning has tell called too when the job is warned that it will be stopped.
func (j *Job) OnWarning(tell func(text string)) { j.onWarning.Store(&tell) }
