package job

import (
	"cmp"
	"slices"
	"strconv"
	"time"
)

// MostRetries is how often a job or a task can be retried. The name of a spool's entry has two digits for that.
const MostRetries = 99

// ShortGrace is how long a job that its supervisor stops has to end, unless it is to go on from what it saves.
const ShortGrace = 10 * time.Second

// TimeoutGrace returns how long the job has to end once its time is up.
func (s Spec) TimeoutGrace() time.Duration {
	if s.Retries == 0 {
		return ShortGrace
	}
	return cmp.Or(s.Grace, DefaultGrace)
}

// A Next is what follows an attempt.
type Next int

// What may follow an attempt.
const (
	End     Next = iota
	Requeue      // another, at no cost in retries
	Retry        // another, which uses up a retry
)

// Next returns what follows an attempt that has ended so, for a job and for a task alike.
func (e Exit) Next(retriesLeft int) Next {
	switch {
	case e.Stopped, e.Strayed: // another attempt would go for the same card
		return End
	case e.RunsAgain():
		return Requeue
	case retriesLeft > 0 && (e.Code != 0 || e.Lost || e.Outgrown):
		return Retry
	}
	return End
}

// AttemptName is what logs and lists call an attempt.
func AttemptName(number int) string { return "attempt " + strconv.Itoa(number) }

// Parts returns the containers of the job's earlier attempts, and then the job without them.
func (j Job) Parts() []Job {
	parts := slices.Clone(j.Earlier)
	j.Earlier = nil
	return append(parts, j)
}

// PartsOf returns the Parts of all jobs.
func PartsOf(jobs []Job) (parts []Job) {
	for _, j := range jobs {
		parts = append(parts, j.Parts()...)
	}
	return parts
}

// UsesContainers reports whether each of the job's attempts gets a container.
func (j Job) UsesContainers() bool { return j.Kind == KindContainer || j.WillRunAs == KindContainer }
