package web

import (
	"context"
	"slices"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/jobctl"
	"github.com/fleet/fleet/internal/placement"
)

const (
	// listInterval is for changes that no probe sees, as when a job starts and ends between two.
	listInterval = 30 * time.Second

	maxEndedJobs  = 10 // of each host
	endedJobsLife = day
)

// work is a host's queue and jobs.
type work struct {
	queue    []placement.Standing
	queueErr error

	jobs    []job.Job
	jobsErr error
	signs   []string // of the last probe
	listDue time.Time
}

// updated returns the work of a host that has just given snapshot.
// Listing its jobs costs it as much as a probe, so that is done only if they seem to have changed.
func (w work) updated(ctx context.Context, h *hosts.Host, conn hostconn.Host, snapshot gpuprobe.Snapshot) work {
	w.queue, w.queueErr = h.QueueAt(ctx, conn, snapshot)
	signs := signsOfJobs(snapshot)
	hasChanged := !slices.Equal(signs, w.signs)
	if !hasChanged && time.Now().Before(w.listDue) {
		return w
	}
	listed, err := jobctl.List(ctx, h, conn)
	w.jobs = jobsToShow(listed, snapshot)
	w.jobsErr = err
	w.signs = signs
	w.listDue = time.Now()
	// After a change the next probe lists again, since a claim comes and goes a moment apart from its job.
	if !hasChanged && err == nil {
		w.listDue = w.listDue.Add(listInterval)
	}
	return w
}

func (w work) warnings() (warnings []string) {
	if w.queueErr != nil {
		warnings = append(warnings, "its queue cannot be read: "+brief(w.queueErr))
	}
	if w.jobsErr != nil {
		warnings = append(warnings, "not all of its jobs can be listed: "+brief(w.jobsErr))
	}
	return warnings
}

// signsOfJobs changes when a job is queued, starts or ends.
func signsOfJobs(snapshot gpuprobe.Snapshot) []string {
	signs := slices.Clone(snapshot.Names)
	for _, claim := range snapshot.Queue.Claims {
		signs = append(signs, claim.Job+claim.Session+claim.Container)
	}
	for _, ticket := range snapshot.Queue.Tickets {
		signs = append(signs, ticket.ID)
	}
	slices.Sort(signs)
	return signs
}

// jobsToShow returns the live jobs, and then those that ended last. A container that is not fleet's counts while it holds a card.
func jobsToShow(listed []job.Job, snapshot gpuprobe.Snapshot) []job.Job {
	var live, ended []job.Job
	for _, j := range listed {
		j.Note = "" // it may quote what a failed start printed
		isOutsider := !j.Managed && j.Kind == job.KindContainer
		if isOutsider {
			j.GPUs = cardsOfContainer(j.Name, snapshot)
		}
		switch {
		case isOutsider && len(j.GPUs) == 0:
		case !j.State.Ended():
			live = append(live, j)
		case time.Since(j.Ended) < endedJobsLife:
			ended = append(ended, j)
		}
	}
	slices.SortStableFunc(ended, func(a, b job.Job) int { return a.Ended.Compare(b.Ended) })
	return append(live, ended[max(len(ended)-maxEndedJobs, 0):]...)
}

func cardsOfContainer(name string, snapshot gpuprobe.Snapshot) (indexes []int) {
	for _, gpu := range snapshot.GPUs {
		if slices.ContainsFunc(gpu.Holders, func(h gpuprobe.Holder) bool { return h.Kind == gpuprobe.Container && h.Name == name }) {
			indexes = append(indexes, gpu.Index)
		}
	}
	return indexes
}
