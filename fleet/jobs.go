package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/fleet/fleet/internal/bare"
	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/slurm"
	"github.com/fleet/fleet/internal/spool"
	"github.com/fleet/fleet/internal/workspace"
)

// A Job is one piece of work on one host, of whichever kind.
type Job = job.Job

// A State is where a job is in its life.
type State = job.State

// The states of a job.
const (
	JobPending = job.Pending
	JobRunning = job.Running
	JobDone    = job.Done
	JobFailed  = job.Failed
	JobStopped = job.Stopped
	JobUnknown = job.Unknown
)

// TimedOutCode is the exit code of a job that ran past its time-out.
const TimedOutCode = job.TimedOutCode

// There is one runner for each kind of job. Queues stop first, or they would refill the cards.
var (
	hostRunners    = []hostconn.Runner{spool.Runner{}, docker.Runner{}, bare.Runner{}}
	clusterRunners = []hostconn.Runner{slurm.Runner{}}
)

func runnersOn(conn hostconn.Host) []hostconn.Runner {
	if conn.Cluster != "" {
		return clusterRunners
	}
	return hostRunners
}

// Jobs lists the jobs that selector picks, ended ones too. Stop, Logs and Tunnel take its results.
func (f *Fleet) Jobs(ctx context.Context, selector Selector) []Result[[]Job] {
	return each(ctx, f, func(h *host, conn hostconn.Host) ([]Job, error) { return h.pickJobs(ctx, conn, selector) })
}

func (h *host) pickJobs(ctx context.Context, conn hostconn.Host, selector Selector) ([]Job, error) {
	h.step("list", "")
	jobs, err := h.listJobsFor(ctx, conn, selector)
	jobs = h.fleet.pick(jobs, selector)
	byService := func(j Job) bool { return h.fleet.isOfProject(j) && slices.Contains(selector.Patterns, j.Service) }
	if slices.ContainsFunc(jobs, byService) {
		if err := workspace.CheckOrigin(ctx, conn); err != nil {
			return nil, err
		}
	}
	return jobs, err
}

func (f *Fleet) pick(jobs []Job, selector Selector) []Job {
	return filter(jobs, func(j Job) bool { return selector.matches(j, f.config.Project) })
}

func filter[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !keep(item) })
}

func (h *host) listJobs(ctx context.Context, conn hostconn.Host) ([]Job, error) {
	return h.listJobsFor(ctx, conn, Selector{})
}

// listJobsFor lists all jobs. It warns of those that it cannot see only if selector may mean one.
func (h *host) listJobsFor(ctx context.Context, conn hostconn.Host, selector Selector) ([]Job, error) {
	var (
		all    []Job
		failed error
		unseen []string
	)
	for _, listing := range hostconn.ListAll(ctx, conn, runnersOn(conn)) {
		if _, isUnseen := errors.AsType[hostconn.Unseen](listing.Err); isUnseen {
			unseen = append(unseen, listing.Err.Error())
			continue
		}
		all, failed = append(all, listing.Jobs...), cmp.Or(failed, listing.Err)
	}
	if len(unseen) > 0 && h.fleet.mayMeanContainers(selector, all) {
		h.warn(unseen...)
	}
	job.SortLiveFirst(all)
	return all, failed
}

// kindsOf yields the runner and the jobs of each kind among jobs.
func kindsOf(jobs []Job) iter.Seq2[hostconn.Runner, []Job] {
	return func(yield func(hostconn.Runner, []Job) bool) {
		for _, runner := range slices.Concat(hostRunners, clusterRunners) {
			if its := filter(jobs, func(j Job) bool { return j.Kind == runner.Kind() }); len(its) > 0 && !yield(runner, its) {
				return
			}
		}
	}
}

// byRunner calls work for each kind among jobs in turn, and returns the first error.
func byRunner(jobs []Job, work func(hostconn.Runner, []Job) error) (failed error) {
	for runner, its := range kindsOf(jobs) {
		failed = cmp.Or(failed, work(runner, its))
	}
	return failed
}

// eachListed runs work on the hosts that have jobs in listed. The others keep their result.
func (f *Fleet) eachListed(ctx context.Context, limit int, listed []Result[[]Job], work func(*host, hostconn.Host, []Job) ([]Job, error)) []Result[[]Job] {
	results := slices.Clone(listed)
	position := map[string]int{}
	for i, result := range listed {
		position[result.Host] = i
	}
	f.forHosts(limit, func(_ int, h *host) error {
		i, found := position[h.target.Name]
		if !found || len(listed[i].Value) == 0 {
			return nil
		}
		jobs := listed[i].Value
		h.warn(listed[i].Warnings...)
		conn, err := h.connect(ctx)
		if err == nil {
			jobs, err = work(h, conn, jobs)
		}
		results[i] = resultOf(ctx, h, jobs, cmp.Or(err, listed[i].Err))
		return err
	})
	return results
}

// Stop ends exactly the listed jobs: it asks them to, and kills them after
// grace. It returns them as they then are, when their cards are free.
func (f *Fleet) Stop(ctx context.Context, listed []Result[[]Job], grace time.Duration) []Result[[]Job] {
	return f.eachListed(ctx, f.options.Parallel, listed, func(h *host, conn hostconn.Host, jobs []Job) ([]Job, error) {
		h.step("stop", "")
		return h.stopJobs(ctx, conn, jobs, grace)
	})
}

func (h *host) stopJobs(ctx context.Context, conn hostconn.Host, jobs []Job, grace time.Duration) ([]Job, error) {
	live := filter(jobs, func(j Job) bool { return !j.State.Ended() })
	if len(live) == 0 {
		return jobs, nil
	}
	failed := byRunner(live, func(runner hostconn.Runner, its []Job) error { return runner.Stop(ctx, conn, its, grace) })
	now, err := h.listJobs(ctx, conn)
	jobs = slices.Clone(jobs)
	for i, j := range jobs {
		switch found := slices.IndexFunc(now, func(n Job) bool { return n.Handle == j.Handle }); {
		case found >= 0:
			if jobs[i] = now[found]; !jobs[i].State.Ended() && failed == nil {
				failed = hint.With(fmt.Errorf("%s is %s", j.Name, jobs[i].State), "it may have been starting; stop it again")
			}
		case j.State.Ended():
		case err == nil:
			jobs[i].State = JobStopped // it removed itself
		default:
			jobs[i].State = JobUnknown
		}
	}
	return jobs, cmp.Or(failed, err)
}
