package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/jobctl"
	"github.com/fleet/fleet/internal/lists"
	"github.com/fleet/fleet/internal/view"
)

// A stopRun is one stop or kill, to which hosts may answer in several turns.
type stopRun struct {
	*app
	stopOptions

	mu      sync.Mutex
	listed  jobList // so far
	begun   bool    // some jobs were told to stop
	refusal error   // why no more jobs are stopped
}

func (a *app) stop(ctx context.Context, pool *hosts.Pool, o stopOptions) error {
	o.selector.FormerNames = true
	s := &stopRun{app: a, stopOptions: o}
	results := jobctl.ActOnJobs(ctx, pool, o.selector, func(turn jobctl.Turn) jobList { return s.onTurn(ctx, turn) })
	live := countJobs(s.listed, isLive)
	switch {
	case s.refusal != nil && !s.begun:
		a.term.RecordJobs(keepJobs(results, isLive))
		return s.refusal
	case countJobs(results, anyJob) == 0:
		return a.noMatch(ctx, pool, o.selector, results)
	case live > 0:
		results = s.wereLive(results)
	}
	a.term.Stopped(results, live, o.selector.AllUsers, o.dryRun)
	return s.refusal
}

// wereLive leaves out the jobs that had ended before.
func (s *stopRun) wereLive(results jobList) jobList {
	wasLive := map[string]bool{}
	for _, result := range keepJobs(s.listed, isLive) {
		for _, j := range result.Value {
			wasLive[result.Host+" "+j.ID] = true
		}
	}
	for i, result := range results {
		results[i].Value = lists.Filter(result.Value, func(j job.Job) bool { return wasLive[result.Host+" "+j.ID] })
	}
	return results
}

func (s *stopRun) onTurn(ctx context.Context, turn jobctl.Turn) jobList {
	if !s.admit(ctx, turn.Pool.Config.Project, turn.Listed) {
		return turn.Listed
	}
	var (
		elsewhere  sync.WaitGroup
		otherRanks jobList
	)
	elsewhere.Go(func() {
		otherRanks = turn.ActOnOtherRanks(ctx, func(outside jobctl.Turn) jobList {
			s.mu.Lock()
			s.listed = append(s.listed, outside.Listed...)
			s.mu.Unlock()
			return s.end(ctx, outside)
		})
	})
	stopped := s.end(ctx, turn)
	elsewhere.Wait()
	return slices.Concat(stopped, otherRanks)
}

func (s *stopRun) end(ctx context.Context, turn jobctl.Turn) jobList {
	if s.dryRun || countJobs(turn.Listed, isLive) == 0 {
		return turn.Listed
	}
	stopped := jobctl.Stop(ctx, turn.Pool, keepJobs(turn.Listed, isLive), s.grace)
	if !turn.IsLast {
		s.term.JobsSoFar(stopped, s.selector.AllUsers)
	}
	return stopped
}

// admit reports whether the live jobs of a turn are to be stopped.
func (s *stopRun) admit(ctx context.Context, project string, listed jobList) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listed = append(s.listed, listed...)
	live := keepJobs(listed, isLive)
	if s.refusal != nil || countJobs(live, anyJob) == 0 {
		return s.refusal == nil
	}
	if word, meanings := jobctl.Ambiguous(project, s.selector.Patterns, s.listed); word != "" {
		s.refusal = s.refuseAmbiguous(word, meanings, live)
	} else if s.selector.AllUsers && !s.dryRun {
		s.term.Affected(live, true)
		if !s.yes {
			s.refusal = s.confirm(ctx, "End "+view.Count(countJobs(live, anyJob), "job")+"?")
		}
		if s.refusal != nil && s.begun { // it is no longer true that nothing was done
			s.refusal = hint.With(errors.New("the jobs of hosts that answered late were not stopped"), "run the command again")
		}
	}
	if s.refusal == nil && !s.dryRun {
		s.begun = true
	}
	return s.refusal == nil
}

func (s *stopRun) refuseAmbiguous(word string, meanings, latest jobList) error {
	if s.begun {
		late := latest[slices.IndexFunc(latest, hasJobs)]
		return hint.With(fmt.Errorf("%s answered late, and there %s means another job, which was not stopped", late.Host, word),
			"if you mean it too: fleet on %s %s %s", late.Host, s.line.name(), late.Value[0].ShortID())
	}
	s.term.Affected(meanings, s.selector.AllUsers)
	live := keepJobs(meanings, isLive)
	first := live[slices.IndexFunc(live, hasJobs)]
	return hint.Usage(fmt.Errorf("%s means %d jobs that were not started together, so none was stopped", word, countJobs(meanings, anyJob)),
		"give the ID of each that you mean, as in: fleet on %s %s %s", first.Host, s.line.name(), first.Value[0].ShortID())
}
