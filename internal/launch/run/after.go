package run

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/jobctl"
	"github.com/fleet/fleet/internal/launch"
	"github.com/fleet/fleet/internal/lists"
	spoolclient "github.com/fleet/fleet/internal/spool/client"
	"github.com/fleet/fleet/internal/workspace"
)

// A listedJob is a job on the host with that index.
type listedJob struct {
	job.Job
	host int
}

// launchAfter queues the job on the hosts on which the one that pattern names is, or may come to be.
func launchAfter(ctx context.Context, pool *hosts.Pool, request launch.Request, pattern string) (none launch.Outcome, err error) {
	selector := jobctl.Selector{Patterns: []string{pattern}}
	if err := selector.Check(); err != nil {
		return none, err
	}
	results := jobctl.Jobs(ctx, pool, selector)
	found, err := findPredecessor(results, pattern)
	if err != nil {
		return none, err
	}
	var members []*hosts.Host
	for _, j := range found {
		members = append(members, pool.Hosts[j.host])
	}
	request.Queue.After = describe(found)
	outcome, err := launch.Run(ctx, pool.Subset(members), request)
	if err != nil {
		return none, err
	}
	for i := range results {
		results[i].Value = nil
		if results[i].Err == nil {
			results[i].Status, results[i].Err = hosts.Skipped, hosts.Skip(errors.New("it does not have "+found[0].Name))
		}
	}
	for n, j := range found {
		results[j.host] = outcome.Results[n]
	}
	outcome.Results = results
	return outcome, nil
}

func findPredecessor(results []hosts.Result[[]job.Job], pattern string) ([]listedJob, error) {
	var (
		found  []listedJob
		silent error
	)
	for i, result := range results {
		if result.Err != nil && silent == nil {
			silent = fmt.Errorf("%s: %w", result.Host, result.Err)
		}
		for _, j := range result.Value {
			found = append(found, listedJob{j, i})
		}
	}
	if len(found) == 0 && silent != nil {
		return nil, silent
	}
	return oneJob(found, pattern)
}

func describe(found []listedJob) *job.After {
	j := found[0]
	after := &job.After{
		ID: j.ID, Name: j.Name, Project: j.Project, Queues: j.Queues,
		IsContainer: j.Kind == job.KindContainer || j.WillRunAs == job.KindContainer,
	}
	if j.Scheduled != nil {
		after.ScheduledID = j.Scheduled.ID
	}
	return after
}

// oneJob returns the job that found stands for: once, or for each host on which it waits.
func oneJob(found []listedJob, pattern string) ([]listedJob, error) {
	narrow := func(keep func(listedJob) bool) {
		if slices.ContainsFunc(found, keep) {
			found = lists.Filter(found, keep)
		}
	}
	narrow(func(j listedJob) bool { return !j.State.Ended() })
	narrow(func(j listedJob) bool { return !j.Yielded })
	switch {
	case len(found) == 0:
		return nil, hint.Usage(fmt.Errorf("--after %s: you have no such job on these hosts", pattern), "'fleet ps' lists your jobs")
	case slices.ContainsFunc(found, func(j listedJob) bool { return j.ID != found[0].ID }):
		return nil, hint.Usage(fmt.Errorf("--after %s names several jobs", pattern), "name one by its id, which 'fleet ps' shows")
	}
	narrow(func(j listedJob) bool { return j.WillRunAs == "" })
	narrow(func(j listedJob) bool { return j.Node != nil && j.Node.Rank == 0 })
	j := found[0]
	switch {
	case !j.Managed || j.Kind == spoolclient.Kind || slices.ContainsFunc(j.Folders, workspace.IsTaskFolder):
		err := fmt.Errorf("--after takes a job of run or deploy, and %s is none", j.Name)
		return nil, hint.Usage(err, "to go on after a batch, write: fleet batch FILE && fleet run ...")
	case j.State == job.Failed || j.State == job.Stopped:
		return nil, hint.With(errors.New(j.Name+" has not succeeded, so nothing is to start after it"), "'fleet logs %s' shows why", j.Name)
	}
	return found, nil
}
