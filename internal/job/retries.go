package job

import (
	"slices"
	"strconv"
)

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
