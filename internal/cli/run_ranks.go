package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/jobctl"
	"github.com/fleet/fleet/internal/lists"
	"github.com/fleet/fleet/internal/ranks"
	"github.com/fleet/fleet/internal/view"
)

// attachRanks is attach for a job on several hosts.
func (a *app) attachRanks(ctx context.Context, pool *hosts.Pool, started jobList, how followOptions) error {
	var flushes []func()
	ended, first := ranks.Attach(ctx, pool, started, func(host string, j job.Job) (io.Writer, io.Writer) {
		stdout, stderr, flush := a.term.RankOutput(host, j)
		flushes = append(flushes, flush)
		return stdout, stderr
	})
	for _, flush := range flushes {
		flush()
	}
	whole := view.WholeJobs(started)[0]
	if ctx.Err() != nil && !how.stops() {
		a.term.Note("%s goes on; '%s' picks it up again", whole.Name, view.FollowCommand(whole))
		return nil
	}
	if ctx.Err() != nil {
		a.term.Note("stopping %s; Ctrl-C again leaves at once", whole.Name)
		a.stopRanks(context.WithoutCancel(ctx), pool, started)
		return nil
	}
	a.term.RanksEnded(onlyRanks(ended))

	var unseen error
	if slices.ContainsFunc(onlyRanks(ended), func(r hosts.Result[[]job.Job]) bool { return r.Value[0].State == job.Unknown }) {
		unseen = hint.With(fmt.Errorf("not every rank of %s was seen to end", whole.Name),
			"the job may go on; '%s' picks it up again", view.FollowCommand(whole))
	}
	if first < 0 {
		if unseen == nil {
			a.jobCode = new(int)
		}
		return unseen
	}
	j := ended[first].Value[0]
	which := fmt.Sprintf("rank %d on %s", j.Node.Rank, ended[first].Host)
	switch {
	case j.ExitCode == nil:
		return hint.With(fmt.Errorf("%s was lost, with no exit code", which), "its processes were killed there, or the host restarted")
	case j.State == job.Stopped:
		a.term.Warn(j.Name + " was stopped")
	case how.timeout > 0 && *j.ExitCode == job.TimedOutCode:
		a.term.Warn(j.Name + " ran into its time-out")
	default:
		a.term.Warn(fmt.Sprintf("%s failed first, with exit code %d", which, *j.ExitCode))
	}
	a.jobCode = j.ExitCode
	return unseen
}

func onlyRanks(results jobList) jobList {
	return lists.Filter(results, hasJobs)
}

func (a *app) stopRanks(ctx context.Context, pool *hosts.Pool, started jobList) {
	ranks := onlyRanks(started)
	for i := range ranks {
		ranks[i].Warnings = nil // they have been shown
	}
	a.term.RanksEnded(jobctl.Stop(ctx, pool, ranks, defaultGrace))
}

// checkRanksStart is checkStart for a job on several hosts.
func (a *app) checkRanksStart(ctx context.Context, pool *hosts.Pool, started jobList) error {
	watching, cancel := context.WithTimeout(ctx, startupWatch)
	defer cancel()
	outputs := map[string]*lastLines{}
	seen, first := ranks.Attach(watching, pool, started, func(host string, _ job.Job) (io.Writer, io.Writer) {
		outputs[host] = newLastLines()
		return outputs[host], outputs[host]
	})
	for _, result := range onlyRanks(seen) {
		if j := result.Value[0]; j.State.Ended() {
			a.term.JobEnded(result.Host, j)
		}
	}
	if first < 0 || seen[first].Value[0].State != job.Failed {
		return nil
	}
	a.stopRanks(ctx, pool, started)
	host, j := seen[first].Host, seen[first].Value[0]
	head := fmt.Sprintf("rank %d of %s died at once on %s, so the job does not run", j.Node.Rank, j.Name, host)
	return hint.With(errors.New(outputs[host].below(head)), "correct that, and run it again")
}
