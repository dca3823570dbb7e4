package slurm

import (
	"context"
	"errors"
	"fmt"

	"github.com/fleet/fleet/internal/backend"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
)

// afterOf returns the job that must succeed before spec starts, or nil.
func afterOf(spec job.Spec) *job.After {
	if spec.Queued == nil {
		return nil
	}
	return spec.Queued.After
}

// dependencyOf returns Slurm's id of the job that spec still has to wait for, or "".
// It looks anew, since Slurm may have forgotten that job during the upload, and then cannot tell how it ended.
func dependencyOf(ctx context.Context, host hostconn.Host, spec job.Spec) (string, error) {
	after := afterOf(spec)
	if after == nil {
		return "", nil
	}
	submissions, err := listSubmissions(ctx, host, runGroup(spec.Person, after.Project, after.ID), nil)
	if err != nil {
		return "", err
	}
	if len(submissions) == 0 || len(submissions[0].Tasks) == 0 {
		return "", hint.With(errors.New(after.Name+" is gone, so nothing is to start after it"), "'fleet ps' lists your jobs")
	}
	state := submissions[0].Tasks[0].State
	switch {
	case state == job.Done:
		return "", nil
	case state.Ended():
		err := errors.New(after.Name + " has not succeeded, so nothing is to start after it")
		return "", hint.With(err, "'fleet logs %s' shows why", after.Name)
	case after.ScheduledID == "":
		return "", hint.With(errors.New(after.Name+" is still being submitted"), "try again when 'fleet ps' shows its id in Slurm")
	}
	return after.ScheduledID, nil
}

// blamePredecessors gives the cause to the jobs that Slurm has cancelled for their dependency, which it does not tell.
// described are stored, in the same order.
func blamePredecessors(stored []*storedSubmission, described []backend.Submission) {
	byID := map[string]*backend.Task{}
	for i, submission := range described {
		if !stored[i].record.IsArray && len(submission.Tasks) == 1 {
			byID[submission.Tasks[0].ID] = &submission.Tasks[0]
		}
	}
	for i, s := range stored {
		first := byID[s.record.After]
		if first == nil || len(described[i].Tasks) != 1 {
			continue
		}
		task := &described[i].Tasks[0]
		if task.State != job.Stopped || task.Attempts > 0 || s.factsOf("0").stopped {
			continue
		}
		switch first.State {
		case job.Failed:
			task.Note = fmt.Sprintf("cancelled, since %s failed", first.Name)
		case job.Stopped:
			task.Note = fmt.Sprintf("cancelled, since %s was stopped", first.Name)
		}
	}
}
