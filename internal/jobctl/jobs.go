// Package jobctl lists, selects, stops and reads the jobs on hosts, whatever their kind.
package jobctl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"time"

	"github.com/fleet/fleet/internal/bare"
	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/slurm"
	"github.com/fleet/fleet/internal/spool"
	"github.com/fleet/fleet/internal/workspace"
)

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
func Jobs(ctx context.Context, p *hosts.Pool, selector Selector) []hosts.Result[[]job.Job] {
	return hosts.Each(ctx, p, func(h *hosts.Host, conn hostconn.Host) ([]job.Job, error) { return Select(ctx, h, conn, selector) })
}

// Select lists the jobs on one host that selector picks.
func Select(ctx context.Context, h *hosts.Host, conn hostconn.Host, selector Selector) ([]job.Job, error) {
	h.Step("list", "")
	project := h.Pool.Config.Project
	jobs, err := listFor(ctx, h, conn, selector)
	jobs = selector.Filter(jobs, project)
	byService := func(j job.Job) bool { return j.Project == project && slices.Contains(selector.Patterns, j.Service) }
	if slices.ContainsFunc(jobs, byService) {
		if err := workspace.CheckOrigin(ctx, conn); err != nil {
			return nil, err
		}
	}
	return jobs, err
}

// List lists everybody's jobs on one host, live ones first.
func List(ctx context.Context, h *hosts.Host, conn hostconn.Host) ([]job.Job, error) {
	return listFor(ctx, h, conn, Selector{})
}

// listFor lists all jobs. It warns of those that it cannot see only if selector may mean one.
func listFor(ctx context.Context, h *hosts.Host, conn hostconn.Host, selector Selector) ([]job.Job, error) {
	var (
		all    []job.Job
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
	if len(unseen) > 0 && mayMeanContainers(h.Pool, selector, all) {
		h.Warn(unseen...)
	}
	job.SortLiveFirst(all)
	return all, failed
}

// ByKind yields the runner and the jobs of each kind among jobs.
func ByKind(jobs []job.Job) iter.Seq2[hostconn.Runner, []job.Job] {
	return func(yield func(hostconn.Runner, []job.Job) bool) {
		for _, runner := range slices.Concat(hostRunners, clusterRunners) {
			if its := filter(jobs, func(j job.Job) bool { return j.Kind == runner.Kind() }); len(its) > 0 && !yield(runner, its) {
				return
			}
		}
	}
}

// ForEachKind calls work for each kind among jobs in turn, and returns the first error.
func ForEachKind(jobs []job.Job, work func(hostconn.Runner, []job.Job) error) (failed error) {
	for runner, its := range ByKind(jobs) {
		failed = cmp.Or(failed, work(runner, its))
	}
	return failed
}

// EachListed runs work on the hosts that have jobs in listed. The others keep their result.
func EachListed(ctx context.Context, p *hosts.Pool, limit int, listed []hosts.Result[[]job.Job], work func(*hosts.Host, hostconn.Host, []job.Job) ([]job.Job, error)) []hosts.Result[[]job.Job] {
	results := slices.Clone(listed)
	position := map[string]int{}
	for i, result := range listed {
		position[result.Host] = i
	}
	p.ForEachLimit(p.Hosts, limit, func(_ int, h *hosts.Host) error {
		i, found := position[h.Target.Name]
		if !found || len(listed[i].Value) == 0 {
			return nil
		}
		jobs := listed[i].Value
		h.Warn(listed[i].Warnings...)
		conn, err := h.Connect(ctx)
		if err == nil {
			jobs, err = work(h, conn, jobs)
		}
		results[i] = hosts.ResultOf(ctx, h, jobs, cmp.Or(err, listed[i].Err))
		return err
	})
	return results
}

// Stop ends exactly the listed jobs: it asks them to, and kills them after
// grace. It returns them as they then are, when their cards are free.
func Stop(ctx context.Context, p *hosts.Pool, listed []hosts.Result[[]job.Job], grace time.Duration) []hosts.Result[[]job.Job] {
	return EachListed(ctx, p, p.Options.Parallel, listed, func(h *hosts.Host, conn hostconn.Host, jobs []job.Job) ([]job.Job, error) {
		h.Step("stop", "")
		return StopOnHost(ctx, h, conn, jobs, grace)
	})
}

// StopOnHost is Stop for one host.
func StopOnHost(ctx context.Context, h *hosts.Host, conn hostconn.Host, jobs []job.Job, grace time.Duration) ([]job.Job, error) {
	live := filter(jobs, func(j job.Job) bool { return !j.State.Ended() })
	if len(live) == 0 {
		return jobs, nil
	}
	failed := ForEachKind(live, func(runner hostconn.Runner, its []job.Job) error { return runner.Stop(ctx, conn, its, grace) })
	now, err := List(ctx, h, conn)
	jobs = slices.Clone(jobs)
	for i, j := range jobs {
		switch found := slices.IndexFunc(now, func(n job.Job) bool { return n.Handle == j.Handle }); {
		case found >= 0:
			if jobs[i] = now[found]; !jobs[i].State.Ended() && failed == nil {
				failed = hint.With(fmt.Errorf("%s is %s", j.Name, jobs[i].State), "it may have been starting; stop it again")
			}
		case j.State.Ended():
		case err == nil:
			jobs[i].State = job.Stopped // it removed itself
		default:
			jobs[i].State = job.Unknown
		}
	}
	return jobs, cmp.Or(failed, err)
}

func filter[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !keep(item) })
}

// mayMeanContainers reports whether it matters that Docker cannot be asked, on a host whose other jobs are seen.
func mayMeanContainers(p *hosts.Pool, selector Selector, seen []job.Job) bool {
	namesAnother := len(selector.Patterns) > 0 && len(selector.Filter(seen, p.Config.Project)) == 0
	return selector.AllUsers || namesAnother || p.Config.UsesDocker()
}

// Attach passes on all the output of j, on the named host, and returns j once it has ended.
func Attach(ctx context.Context, p *hosts.Pool, hostName string, j job.Job, stdout, stderr io.Writer) (job.Job, error) {
	conn, err := p.Connect(ctx, hostName)
	if err == nil {
		err = ForEachKind([]job.Job{j}, func(runner hostconn.Runner, _ []job.Job) error { return runner.Attach(ctx, conn, j, stdout, stderr) })
	}
	if err == nil {
		j, err = EndOf(ctx, conn, j)
	}
	if err == nil {
		return j, nil
	}
	j.State = job.Unknown
	return j, hint.With(err, "the job may go on; 'fleet on %s logs -f %s' picks it up again", hostName, j.Name)
}

// ErrEndNotSeen says that a job was not found ended.
var ErrEndNotSeen = errors.New("the job's end was not seen")

// EndOf returns j as it has ended, or else unchanged, with an error.
func EndOf(ctx context.Context, conn hostconn.Host, j job.Job) (job.Job, error) {
	var now []job.Job
	err := ForEachKind([]job.Job{j}, func(runner hostconn.Runner, _ []job.Job) (err error) {
		now, err = runner.List(ctx, conn)
		return err
	})
	if i := slices.IndexFunc(now, func(n job.Job) bool { return n.Handle == j.Handle }); i >= 0 && now[i].State.Ended() {
		return now[i], nil
	}
	return j, cmp.Or(err, ErrEndNotSeen)
}
