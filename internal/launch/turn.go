package launch

import (
	"errors"
	"time"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
)

// A Turn says how a job gets on with the others on a host. The zero value takes whole cards at normal priority.
type Turn struct {
	Priority job.Priority
	Grace    time.Duration // that it has to end when it yields, or at its time-out if it has Retries; 0 for job.DefaultGrace
	ShareMiB int           // the memory that it needs on each card, if it shares them
	Retries  int           // how often it waits for another turn after it has failed or run out of time
	// IdleTimeout is how long its cards may do nothing; 0 for the default, or job.NeverIdle.
	IdleTimeout time.Duration
}

// Check returns a usage error if t does not go with a job that needs so many cards.
func (t Turn) Check(gpus int) error {
	switch {
	case t.Retries < 0 || t.Retries > job.MostRetries:
		return hint.Usage(errors.New("--retries is out of range"), "give a number from 0 to %d", job.MostRetries)
	case t.Grace != 0 && t.Priority != job.Low && t.Retries == 0:
		return hint.Usage(errors.New("--grace is the time that a low job has to yield, or a run with retries to end at its time-out"),
			"add --priority low, or leave it out")
	case t.Grace < 0 || t.Grace > job.LongestGrace:
		return hint.Usage(errors.New("--grace is longer than others can be asked to wait"), "give at most 15m")
	case (t.ShareMiB != 0 || t.IdleTimeout > 0) && gpus == 0:
		return hint.Usage(errors.New("--no-gpu goes with no other GPU flag"), "leave one of them out")
	case t.ShareMiB < 0 || t.ShareMiB > job.MostShareMiB:
		return hint.Usage(errors.New("--share is out of range"), "give the memory that the job needs, such as 6G")
	}
	return nil
}

// Apply returns spec with t in it.
func (t Turn) Apply(spec job.Spec) job.Spec {
	spec.Priority = t.Priority
	spec.Grace = t.Grace
	spec.Needs.ShareMiB = t.ShareMiB
	spec.Retries = t.Retries
	spec.IdleTimeout = t.IdleTimeout
	return spec
}

var errSudoLater = hint.Usage(
	errors.New("with --sudo a container cannot be queued, low or retried: nobody would be there to give a password"),
	"use --wait, the normal priority and no --retries, or have the login added to the docker group")
