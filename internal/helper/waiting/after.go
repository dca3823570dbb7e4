//go:build linux

package waiting

import (
	"context"
	"fmt"
	"time"

	"github.com/fleet/fleet/internal/helper/claim"
	"github.com/fleet/fleet/internal/helper/record"
	"github.com/fleet/fleet/internal/helper/runtime/docker"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

// awaitPredecessor returns hasCards once the job that this one comes after has succeeded.
func (j *Job) awaitPredecessor(ctx context.Context) step {
	if j.after == nil {
		return hasCards
	}
	state, exists := stateOf(ctx, j.dirs, *j.after)
	switch {
	case !exists && j.after.IsFollowed():
		return j.withdraw()
	case !exists:
		return j.cancel(ctx, fmt.Sprintf("cancelled, since %s is gone from this host", j.after.Name))
	case state == job.Done:
		j.after = nil
		j.settleHere()
		j.waiter.Leave() // its age counts from now
		return hasCards
	case state == job.Stopped:
		return j.cancel(ctx, fmt.Sprintf("cancelled, since %s was stopped", j.after.Name))
	case state == job.Failed:
		return j.cancel(ctx, fmt.Sprintf("cancelled, since %s failed", j.after.Name))
	}
	j.block("waits for " + j.after.Name + " to succeed")
	return awaitOther
}

func stateOf(ctx context.Context, dirs hostdir.Dirs, other job.After) (state job.State, exists bool) {
	folder := record.Of(dirs, other.ID)
	if folder.IsWaiting() || claim.IsLive(dirs, other.ID) || folder.Session().LeaderRuns() {
		return job.Running, true
	}
	_, hasRecord := folder.Record()
	if !other.IsContainer {
		return folder.Exit().State(), hasRecord
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	container := docker.Container{Dirs: dirs, Spec: job.Spec{ID: other.ID}}
	exit, err := container.Wait(ctx)
	switch {
	case err != nil:
		return job.Unknown, true
	case exit.Lost:
		return folder.Exit().State(), hasRecord
	}
	return exit.State(), true
}
