package slurm

import (
	"context"
	"errors"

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
