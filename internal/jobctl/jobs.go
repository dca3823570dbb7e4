// Package jobctl lists, selects, stops and reads the jobs on hosts, whatever their kind.
package jobctl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/lists"
	"github.com/fleet/fleet/internal/workspace"
)

// Jobs lists the jobs that selector picks, ended ones too. Stop and Logs take its results.
func Jobs(ctx context.Context, p *hosts.Pool, selector Selector) []hosts.Result[[]job.Job] {
	return hosts.Each(ctx, p, func(h *hosts.Host, conn hostconn.Host) ([]job.Job, error) {
		return listSelected(ctx, h, conn, selector)
	})
}

// listSelected lists the jobs on one host that selector picks.
func listSelected(ctx context.Context, h *hosts.Host, conn hostconn.Host, selector Selector) ([]job.Job, error) {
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
	listing, err := h.Backend.List(ctx, conn)
	if len(listing.Unseen) > 0 && mayMeanContainers(h.Pool, selector, listing.Jobs) {
		h.Warn(listing.Unseen...)
	}
	job.SortLiveFirst(listing.Jobs)
	if onList := h.Pool.Options.OnList; onList != nil && err == nil {
		onList(h.Target.Name, listing.Jobs)
	}
	return listing.Jobs, err
}

// eachListed runs work on the hosts that have jobs in listed. The others keep their result.
func eachListed(
	ctx context.Context, p *hosts.Pool, limit int, listed []hosts.Result[[]job.Job],
	work func(*hosts.Host, hostconn.Host, []job.Job) ([]job.Job, error),
) []hosts.Result[[]job.Job] {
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
	return eachListed(ctx, p, p.Options.Parallel, listed, func(h *hosts.Host, conn hostconn.Host, jobs []job.Job) ([]job.Job, error) {
		h.Step("stop", "")
		return StopOnHost(ctx, h, conn, jobs, grace)
	})
}

// StopOnHost is Stop for one host.
func StopOnHost(ctx context.Context, h *hosts.Host, conn hostconn.Host, jobs []job.Job, grace time.Duration) ([]job.Job, error) {
	live := lists.Filter(jobs, func(j job.Job) bool { return !j.State.Ended() })
	if len(live) == 0 {
		return jobs, nil
	}
	stopErr := h.Backend.Stop(ctx, conn, live, grace)
	listed, listErr := List(ctx, h, conn)
	byHandle := map[string]job.Job{}
	for _, j := range slices.Backward(listed) {
		byHandle[j.Handle] = j
	}
	jobs = slices.Clone(jobs)
	for i, j := range jobs {
		now, isListed := byHandle[j.Handle]
		if j.UsesContainers() && !isListed { // its record or another container may stand for it by now
			if at := slices.IndexFunc(listed, func(other job.Job) bool { return isSameJob(other, j) }); at >= 0 {
				now, isListed = listed[at], true
			}
		}
		switch {
		case isListed:
			jobs[i] = now
			if !now.State.Ended() && stopErr == nil {
				stopErr = hint.With(fmt.Errorf("%s is %s", j.Name, now.State), "it may have been starting; stop it again")
			}
		case j.State.Ended():
		case listErr == nil:
			jobs[i].State = job.Stopped // it removed itself
		default:
			jobs[i].State = job.Unknown
		}
	}
	return jobs, cmp.Or(stopErr, listErr)
}

// mayMeanContainers reports whether it matters that Docker cannot be asked, on a host whose other jobs are seen.
func mayMeanContainers(p *hosts.Pool, selector Selector, seen []job.Job) bool {
	namesAnother := len(selector.Patterns) > 0 && len(selector.Filter(seen, p.Config.Project)) == 0
	return selector.AllUsers || namesAnother || p.Config.UsesDocker()
}

// Attach passes on all the output of j, on the named host, and returns j once it has ended.
func Attach(ctx context.Context, p *hosts.Pool, hostName string, j job.Job, stdout, stderr io.Writer) (job.Job, error) {
	return Follow(ctx, p, hostName, j, func(h *hosts.Host, conn hostconn.Host, attempt job.Job) (job.Job, error) {
		return h.Backend.Attach(ctx, conn, attempt, stdout, stderr)
	})
}

// A Show lasts as long as one attempt of a job, or its wait for the next. It returns what Backend.Attach does.
type Show func(h *hosts.Host, conn hostconn.Host, attempt job.Job) (ended job.Job, err error)

// Follow shows j through all its attempts, and returns it once it has ended.
func Follow(ctx context.Context, p *hosts.Pool, hostName string, j job.Job, show Show) (job.Job, error) {
	ended, err := follow(ctx, p, hostName, j, show)
	if err != nil {
		j.State = job.Unknown
		return j, hint.With(err, "the job may go on; 'fleet on %s attach %s' picks it up again", hostName, j.Name)
	}
	return ended, nil
}

func follow(ctx context.Context, p *hosts.Pool, hostName string, j job.Job, show Show) (job.Job, error) {
	h, err := p.Host(hostName)
	if err != nil {
		return j, err
	}
	conn, err := h.Connect(ctx)
	if err != nil {
		return j, err
	}
	if j.UsesContainers() {
		return showContainers(ctx, h, conn, j, show)
	}
	ended, err := show(h, conn, j)
	if err != nil {
		return j, err
	}
	if ended.State.Ended() {
		return ended, nil
	}
	return EndOf(ctx, h, conn, j)
}

// ErrEndNotSeen says that a job was not found ended.
var ErrEndNotSeen = errors.New("the job's end was not seen")

// EndOf returns j as it has ended, or else unchanged, with an error.
func EndOf(ctx context.Context, h *hosts.Host, conn hostconn.Host, j job.Job) (job.Job, error) {
	listing, err := h.Backend.List(ctx, conn, j.Kind)
	for _, now := range listing.Jobs {
		if now.Handle == j.Handle && now.State.Ended() {
			return now, nil
		}
	}
	if err == nil && len(listing.Unseen) > 0 {
		err = errors.New(listing.Unseen[0])
	}
	return j, cmp.Or(err, ErrEndNotSeen)
}
