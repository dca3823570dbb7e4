package direct

import (
	"slices"

	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/lists"
)

// A job in containers that may start more than once has one for each attempt, and a record while its supervisor is there.

// joinAttempts makes one job of each such job's parts.
func joinAttempts(listed []job.Job) (jobs []job.Job) {
	type key struct {
		id, user string
		isMine   bool
	}
	keyOf := func(j job.Job) key { return key{j.ID, j.User, j.Mine} }
	isPart := func(j job.Job) bool { return j.Managed && j.UsesContainers() }
	parts := map[key][]job.Job{}
	for _, j := range lists.Filter(listed, isPart) {
		parts[keyOf(j)] = append(parts[keyOf(j)], j)
	}
	for _, j := range listed {
		if !isPart(j) {
			jobs = append(jobs, j)
		} else if its, isLeft := parts[keyOf(j)]; isLeft {
			jobs = append(jobs, join(its)...)
			delete(parts, keyOf(j))
		}
	}
	return jobs
}

// join returns one job, unless that would hide a container that runs.
func join(parts []job.Job) []job.Job {
	containers := lists.Filter(parts, isContainer)
	if len(parts) == 1 || len(containers) == 0 {
		return parts
	}
	slices.SortStableFunc(containers, func(a, b job.Job) int { return a.Created.Compare(b.Created) })
	last := len(containers) - 1
	if slices.ContainsFunc(containers[:last], func(j job.Job) bool { return !j.State.Ended() }) {
		return parts
	}
	for i := range containers {
		containers[i].Attempt = i + 1
	}
	whole := containers[last]
	whole.Earlier = containers[:last]
	if i := slices.IndexFunc(parts, func(j job.Job) bool { return !isContainer(j) }); i >= 0 {
		record := parts[i]
		if outlasts(record, whole) {
			whole = record
			whole.Earlier = containers
		}
		whole.MayRunAgain = !record.State.Ended() && !whole.State.Ended()
	}
	whole.Created = containers[0].Created
	for _, part := range parts {
		whole.Folders = slices.Concat(whole.Folders, part.Folders)
	}
	slices.Sort(whole.Folders)
	whole.Folders = slices.Compact(whole.Folders)
	return []job.Job{whole}
}

// outlasts reports whether a job's record tells more than its newest container: after these ends, another attempt may follow.
func outlasts(record, newest job.Job) bool {
	return newest.State == job.Failed || newest.Yielded || newest.State.Ended() && record.State.Ended()
}

func isContainer(j job.Job) bool { return j.Kind == job.KindContainer }

// heading returns the line that goes before the output of a later attempt's container, or "". A bare job's log has that line in it.
func heading(part job.Job) string {
	if !isContainer(part) || part.Attempt < 2 {
		return ""
	}
	return "fleet: " + job.AttemptName(part.Attempt)
}

// A logReader passes on the output of jobs that have no Earlier.
type logReader func(jobs []job.Job, options hostconn.LogOptions, emit func(hostconn.LogLine)) error

// logEarlier passes on what comes before the output of a job's last part: that of its earlier containers, and the headings.
func logEarlier(j job.Job, tail int, emit func(hostconn.LogLine), read logReader) error {
	emitAsOwn := func(line hostconn.LogLine) {
		line.Job = &j
		emit(line)
	}
	if tail >= 0 { // only the newest container counts
		if isContainer(j) {
			return nil
		}
		return read(j.Earlier[len(j.Earlier)-1:], hostconn.LogOptions{Tail: tail}, emitAsOwn)
	}
	for i, part := range j.Parts() {
		if text := heading(part); text != "" {
			emitAsOwn(hostconn.LogLine{Text: text})
		}
		if i == len(j.Earlier) {
			break
		}
		if err := read([]job.Job{part}, hostconn.LogOptions{Tail: tail}, emitAsOwn); err != nil {
			return err
		}
	}
	return nil
}
