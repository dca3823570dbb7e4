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
	"slices"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/helper/claim"
	"github.com/fleet/fleet/internal/helper/flock"
	"github.com/fleet/fleet/internal/helper/ledger"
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
	// Ticket is what a Waiter shows for the jobs. Admit takes their place in the queue from the ticket that has its ID.
	Ticket hostdir.Ticket
	// IsPatient claims nothing while more of the jobs could start once low ones have yielded.
	IsPatient bool
	// IsNamed says that the jobs from Next have their names, which need not be free.
	IsNamed bool
	// Next returns the job that is to have an assignment, or false if no job is left. It is called under the launch lock.
	Next func(job.Assignment) (job.Spec, bool)

	Probe       gpuprobe.Options
	LockTimeout time.Duration // 0 for the longest
}

// A Job has been placed, and has its claim. One that is to wait on the host has none.
type Job struct {
	Spec  job.Spec
	Claim *claim.Claim
}

// An Admission is the jobs that got cards, and the probe that they were chosen from.
type Admission struct {
	Jobs     []Job
	Snapshot gpuprobe.Snapshot
	Plan     placement.HostPlan
}

// Release gives the cards back.
func (a Admission) Release() {
	for _, j := range a.Jobs {
		if j.Claim != nil {
			j.Claim.Release()
		}
	}
}

// IsYielding reports whether a low job that the plan waits for has begun to end.
func (a Admission) IsYielding() bool {
	return slices.ContainsFunc(a.Snapshot.Queue.Claims, func(c hostdir.Claim) bool {
		return !c.YieldsBy.IsZero() && slices.Contains(a.Plan.Yield, c.Job)
	})
}

// Admit claims cards, in one step that no other fleet can enter. shell is ThisHost, but in tests.
// protocol.KindOf tells its errors apart. After one, no card is claimed.
func Admit(ctx context.Context, dirs hostdir.Dirs, shell gpuprobe.Shell, request Request) (Admission, error) {
	if request.needsNothing() {
		return admitAtOnce(dirs, request)
	}
	_ = ledger.Restore(dirs) // a tally must not keep a job from starting
	lock, err := takeLock(dirs, request.LockTimeout)
	if err != nil {
		return Admission{}, err
	}
	defer lock.Unlock()

	var admission Admission
	admission.Snapshot, err = probe(ctx, dirs, shell, request, true)
	if err != nil {
		return admission, protocol.Fail(protocol.HostFault, err)
	}
	admission.Snapshot.Queue = withTickets(dirs, admission.Snapshot.Queue)
	admission.Plan = place(admission.Snapshot, request)
	assignments, err := toClaim(admission.Plan, request)
	if err != nil {
		return admission, err
	}
	removeAbandoned(ctx, admission.Snapshot.Abandoned)
	describeCards(assignments, admission.Snapshot)
	noteWait(assignments, admission.Snapshot.Queue, request.Ticket.ID)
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

func noteWait(assignments []job.Assignment, queue hostdir.Queue, ticketID string) {
	at := slices.IndexFunc(queue.Tickets, func(t hostdir.Ticket) bool { return t.ID == ticketID })
	if at < 0 {
		return
	}
	for i := range assignments {
		assignments[i].Waited = max(queue.Now.Sub(queue.Tickets[at].Since), 0)
	}
}

// needsNothing reports whether the jobs take no card, port or name, and need no Docker.
func (r Request) needsNothing() bool {
	return r.IsNamed && r.Spec.Needs.GPUs == 0 && r.Spec.Needs.Port == nil && r.Spec.Kind() == job.KindProcess
}

func admitAtOnce(dirs hostdir.Dirs, request Request) (admission Admission, err error) {
	if err := claim.MakeSharedDirs(dirs); err != nil {
		return Admission{}, cannotClaim(err)
	}
	admission.Snapshot.Queue.Rules = readRules()
	admission.Plan = place(admission.Snapshot, request)
	assignments, err := toClaim(admission.Plan, request)
	if err != nil {
		return admission, err
	}
	for i := range assignments {
		assignments[i].Access = gpuprobe.AccessToNone(hasFile)
	}
	admission.Jobs, err = claimAll(dirs, assignments, request.Next)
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

func probe(ctx context.Context, dirs hostdir.Dirs, shell gpuprobe.Shell, request Request, hasLock bool) (gpuprobe.Snapshot, error) {
	options := request.Probe
	options.Timeout = min(options.Timeout, longestProbe)
	options.RemoteDir = dirs.Remote
	options.Scope = gpuprobe.Holders
	options.Launching = hasLock
	options.LockedClaims = claim.Locked(dirs)
	options.Ports = hasLock && request.Spec.Needs.Port != nil
	snapshot, err := gpuprobe.Probe(ctx, shell, options)
	if err == nil && request.Spec.Kind() == job.KindContainer {
		err = snapshot.Docker
	}
	return snapshot, err
}

func place(snapshot gpuprobe.Snapshot, request Request) placement.HostPlan {
	policy := placement.Policy{PerHost: request.Count, Together: request.AllOrNone, Ticket: request.Ticket.ID}
	spec := request.Spec
	if request.IsNamed {
		spec.Name = ""
	}
	return placement.Place([]placement.Host{{Snapshot: snapshot}}, spec, policy)[0]
}

// toClaim returns the assignments that are to be claimed now. Without an error there is at least one.
func toClaim(plan placement.HostPlan, request Request) ([]job.Assignment, error) {
	mustWait := plan.RoomNow == 0 || plan.RoomNow < plan.Room && (request.IsPatient || request.AllOrNone)
	switch {
	case errors.Is(plan.Err, placement.ErrPortTaken):
		return nil, protocol.Fail(protocol.NoRoom, plan.Err)
	case plan.Err != nil:
		return nil, plan.Err
	case plan.Room == 0:
		return nil, protocol.Fail(protocol.NoRoom, errors.New(plan.Shortfall))
	case mustWait:
		return nil, protocol.Fail(protocol.NoRoom, errors.New("waits for a low job to yield"))
	case request.AllOrNone && plan.Room < request.Count:
		return nil, protocol.Fail(protocol.NoRoom, fmt.Errorf("has room for %d", plan.Room))
	}
	return plan.Assignments[:plan.RoomNow], nil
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
	ports := claim.ReservePorts(dirs, len(assignments))
	defer ports.Close()
	for _, assignment := range assignments {
		spec, ok := next(assignment)
		if !ok {
			break
		}
		spec.Assigned = assignment
		spec.Assigned.Name = cmp.Or(spec.Name, assignment.Name)
		if !spec.IsHold && spec.Replace == nil {
			spec.Assigned.JobPort = ports.Take()
		}
		held, err := claim.Publish(dirs, claim.TextOf(spec))
		if err != nil {
			return jobs, hint.With(err, "check that the disk of /var/tmp/fleet/claims is not full, and that its mode is 0777")
		}
		jobs = append(jobs, Job{spec, held})
	}
	return jobs, nil
}
