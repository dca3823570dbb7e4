package records

import (
	"cmp"
	"fmt"

	"github.com/fleet/fleet/internal/job"
)

// Reason says why the job has ended, or what it waits for; "" if it runs.
func (e Entry) Reason() string {
	if !e.Job.State.Ended() && e.Folder != "" {
		return "it had not ended when its record was fetched"
	}
	if !e.Job.State.Ended() || e.Job.Note != "" {
		return e.Job.Note
	}
	last := e.LastAttempt()
	if last.Exit == nil && e.Job.ExitCode != nil {
		last.Exit = &job.Exit{Code: *e.Job.ExitCode, Stopped: e.Job.State == job.Stopped}
	}
	if last.Exit == nil && e.Job.State == job.Stopped {
		return "it was stopped"
	}
	return ReasonOf(last)
}

// ReasonOf says why an attempt has ended.
func ReasonOf(a job.Attempt) string {
	const firstSignal, lastSignal = 128 + 1, 128 + 64
	exit := a.Exit
	switch {
	case exit == nil || exit.Lost && !exit.Stopped:
		return "it was lost: its host restarted, or it was killed from outside"
	case exit.TimedOut:
		return "it ran past its time-out"
	case exit.Stopped:
		return cmp.Or(exit.Reason(), "it was stopped")
	case a.SchedulerReason != "":
		return "the scheduler ended it: " + a.SchedulerReason
	case exit.Reason() != "":
		return exit.Reason()
	case exit.Code >= firstSignal && exit.Code <= lastSignal:
		return fmt.Sprintf("its command ended, as by signal %d", exit.Code-128)
	}
	return "its command ended"
}
