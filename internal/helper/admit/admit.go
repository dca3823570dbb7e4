//go:build linux

// Package admit is the one way to a host's cards, for a client's launch and for the host's own queue:
// it takes the launch lock, probes, places and claims.
package admit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/helper/claim"
	"github.com/fleet/fleet/internal/helper/flock"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/placement"
)

const (
	longestLockWait = protocol.LongestLockWait
	// Others wait for the lock during these two.
	longestProbe   = 25 * time.Second
	removalTimeout = 5 * time.Second
)

// A Request asks for cards for up to Count jobs that are like Spec.
type Request struct {
	Spec      job.Spec
	Count     int
	AllOrNone bool
	Siblings  []string // see placement.Policy
	// IsNamed says that the jobs from Next have their names, which need not be free.
	IsNamed bool
	// Next returns the job that is to have an assignment, or false if no job is left. It is called under the launch lock.
	Next func(job.Assignment) (job.Spec, bool)

	Probe       gpuprobe.Options
	LockTimeout time.Duration // 0 for the longest
}

// A Job has been placed, and has its claim.
type Job struct {
	Spec  job.Spec
	Claim *claim.Claim
}

// An Admission is the jobs that got cards, and the probe that they were chosen from.
type Admission struct {
	Jobs     []Job
	Snapshot gpuprobe.Snapshot
}

// Release gives the cards back.
func (a Admission) Release() {
	for _, j := range a.Jobs {
		j.Claim.Release()
	}
}

// Admit claims cards, in one step that no other fleet can enter. shell is ThisHost, but in tests.
// protocol.KindOf tells its errors apart. After one, no card is claimed.
func Admit(ctx context.Context, dirs hostdir.Dirs, shell gpuprobe.Shell, request Request) (Admission, error) {
	if request.needsNothing() {
		return admitAtOnce(dirs, request)
	}
	lock, err := takeLock(dirs, request.LockTimeout)
	if err != nil {
		return Admission{}, err
	}
	defer lock.Unlock()

	var admission Admission
	admission.Snapshot, err = probe(ctx, dirs, shell, request)
	if err != nil {
		return admission, protocol.Fail(protocol.HostFault, err)
	}
	assignments, err := place(admission.Snapshot, request)
	if err != nil {
		return admission, err
	}
	removeAbandoned(ctx, admission.Snapshot.Abandoned)
	admission.Jobs, err = claimAll(dirs, assignments, request.Next)
	if err == nil && !lock.IsIntact() {
		err = fmt.Errorf("%s was wiped just now", dirs.Shared)
	}
	if err != nil {
		admission.Release()
		return Admission{Snapshot: admission.Snapshot}, cannotClaim(err)
	}
	return admission, nil
}

// needsNothing reports whether the jobs take no card, port or name, and need no Docker.
func (r Request) needsNothing() bool {
	return r.IsNamed && r.Spec.Needs.GPUs == 0 && r.Spec.Needs.Port == nil && r.Spec.Kind() == job.KindProcess
}

func admitAtOnce(dirs hostdir.Dirs, request Request) (admission Admission, err error) {
	if err := claim.MakeSharedDirs(dirs); err != nil {
		return Admission{}, cannotClaim(err)
	}
	admission.Jobs, err = claimAll(dirs, make([]job.Assignment, request.Count), request.Next)
	if err != nil {
		admission.Release()
		return Admission{}, cannotClaim(err)
	}
	return admission, nil
}

func cannotClaim(err error) error {
	return protocol.Fail(protocol.HostFault, fmt.Errorf("cannot claim cards: %w", err))
}

func takeLock(dirs hostdir.Dirs, timeout time.Duration) (*claim.LaunchLock, error) {
	timeout = min(cmp.Or(timeout, longestLockWait), longestLockWait)
	lock, err := claim.Lock(dirs, timeout)
	if errors.Is(err, flock.ErrHeld) {
		err = fmt.Errorf("cannot claim cards: another client holds the launch lock, and has for %s", timeout.Round(time.Second))
		next := "'lslocks' on the host shows which process has /var/tmp/fleet/launch; leave the host out with 'excluding'"
		return nil, protocol.Fail(protocol.Locked, hint.With(err, "%s", next))
	}
	if err != nil {
		return nil, cannotClaim(err)
	}
	return lock, nil
}

func probe(ctx context.Context, dirs hostdir.Dirs, shell gpuprobe.Shell, request Request) (gpuprobe.Snapshot, error) {
	options := request.Probe
	options.Timeout = min(options.Timeout, longestProbe)
	options.RemoteDir = dirs.Remote
	options.Launching = true
	options.Ports = true
	snapshot, err := gpuprobe.Probe(ctx, shell, options)
	if err == nil && request.Spec.Kind() == job.KindContainer {
		err = snapshot.Docker
	}
	return snapshot, err
}

func place(snapshot gpuprobe.Snapshot, request Request) ([]job.Assignment, error) {
	policy := placement.Policy{Jobs: request.Count, PerHost: request.Count, AllOrNone: request.AllOrNone, Siblings: request.Siblings}
	plan := placement.Place([]placement.Host{{Snapshot: snapshot}}, request.Spec, policy)[0]
	switch {
	case errors.Is(plan.Err, placement.ErrPortTaken):
		return nil, protocol.Fail(protocol.NoRoom, plan.Err)
	case plan.Err != nil:
		return nil, plan.Err
	case len(plan.Assignments) == 0:
		return nil, protocol.Fail(protocol.NoRoom, errors.New(cmp.Or(plan.Shortfall, fmt.Sprintf("has room for %d", plan.Room))))
	}
	return plan.Assignments, nil
}

// removeAbandoned removes containers that a dead launch created, before somebody starts them on cards that others have.
func removeAbandoned(ctx context.Context, containers []string) {
	if len(containers) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, removalTimeout)
	defer cancel()
	_ = exec.CommandContext(ctx, "docker", append([]string{"rm"}, containers...)...).Run() // the next launch tries again
}

func claimAll(dirs hostdir.Dirs, assignments []job.Assignment, next func(job.Assignment) (job.Spec, bool)) (jobs []Job, err error) {
	for _, assignment := range assignments {
		spec, ok := next(assignment)
		if !ok {
			break
		}
		spec.Assigned = assignment
		spec.Assigned.Name = cmp.Or(spec.Name, assignment.Name)
		held, err := claim.Publish(dirs, claim.TextOf(spec))
		if err != nil {
			return jobs, hint.With(err, "check that the disk of /var/tmp/fleet/claims is not full, and that its mode is 0777")
		}
		jobs = append(jobs, Job{spec, held})
	}
	return jobs, nil
}
