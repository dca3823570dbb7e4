package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/backend"
	"github.com/fleet/fleet/internal/clock"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/placement"
)

// A hostLaunch is one host's part in a launch.
type hostLaunch struct {
	*hosts.Host
	pipeline *pipeline

	snapshot    gpuprobe.Snapshot // the latest
	lacksDocker bool
	hasStandIn  atomic.Bool // another engine runs its images; the probe sets it
	wasProbed   atomic.Bool
	plan        placement.HostPlan
	member      int // its number among the hosts that were chosen together
	prepared    Prepared
	reservation backend.Reservation
	ticket      *ticket
	queued      *job.Queued // set if the job is to wait here

	jobs    []job.Job
	wasTold bool // to start jobs; in a dry run, it would be

	err         error
	probeFailed bool // err is the probe's
	isLeftOut   bool // others take its place, for err
}

func (h *hostLaunch) hasError() bool   { return h.err != nil }
func (h *hostLaunch) isPrepared() bool { return h.prepared != nil }
func (h *hostLaunch) isReserved() bool { return h.reservation != nil }

func (h *hostLaunch) person() job.Person { return job.NewPerson(h.snapshot.Login, h.Pool.Config.Owner) }

// mayDoElsewhere reports whether nothing runs here, for a reason that another host may not have.
func (h *hostLaunch) mayDoElsewhere() bool {
	mayHaveRun := slices.ContainsFunc(h.jobs, func(j job.Job) bool { return j.Handle != "" || j.State == job.Unknown })
	return !mayHaveRun && (hosts.IsHostFault(h.err) || hosts.StatusOf(h.err) == hosts.Skipped)
}

// newSpec returns the Spec of one more job on this host.
func (h *hostLaunch) newSpec() job.Spec {
	spec := h.pipeline.Spec
	spec.Version = job.SpecVersion
	spec.ID = job.NewID()
	spec.Created = time.Now()
	spec.Person = h.person()
	spec.NamePrefix = h.namePrefix()
	if h.queued != nil {
		spec.ID, spec.Queued = h.pipeline.queuedID, h.queued
	}
	// Cards name a job only if they are known, and its own for life. A hold's go to other jobs.
	if spec.MayStartLater() || spec.Needs.ShareMiB > 0 || spec.IsHold {
		spec.Name = cmp.Or(spec.Name, spec.NamePrefix+"_"+spec.ID[:4])
	}
	if group := h.pipeline.Group; group != nil {
		spec = group.Join(h.member, spec)
	}
	spec.Env = slices.Concat(spec.Needs.SharingEnv(), spec.Env) // the job's own come last, and win
	return spec
}

func (h *hostLaunch) namePrefix() string {
	spec := h.pipeline.Spec
	return job.PlainName(h.person().Owner, spec.Service, spec.Script)
}

// launch starts the host's part of the plan, without regard to other hosts.
func (h *hostLaunch) launch(ctx context.Context, hasAlternative bool) error {
	planned, err := h.plannedJobs(ctx)
	if err != nil {
		return err
	}
	if h.pipeline.DryRun {
		h.jobs, h.wasTold = planned, true
		return nil
	}
	began := time.Now()
	if err := h.prepare(ctx); err != nil {
		return err
	}
	h.LimitLockWait(hasAlternative, time.Since(began))
	if err := h.claim(ctx); err != nil {
		return err
	}
	defer h.close(ctx)
	return h.start(ctx)
}

// plannedJobs returns the jobs that the host would start if nothing changed, or what is sure to stop it.
func (h *hostLaunch) plannedJobs(ctx context.Context) (jobs []job.Job, err error) {
	if scheduler := h.pipeline.scheduler; scheduler != nil {
		conn, err := h.Connect(ctx)
		if err != nil {
			return nil, err
		}
		j, err := scheduler.Plan(ctx, conn, h.newSpec())
		return []job.Job{j}, err
	}
	plan := h.placeLike(h.newSpec(), len(h.plan.Assignments))
	if errors.Is(plan.Err, placement.ErrPortTaken) {
		return nil, protocol.Fail(protocol.NoRoom, plan.Err)
	}
	for _, assignment := range plan.Assignments {
		spec := h.newSpec()
		spec.Assigned = assignment
		spec.Assigned.Name = cmp.Or(spec.Name, assignment.Name)
		jobs = append(jobs, spec.Job())
	}
	return jobs, plan.Err
}

// expect begins the round trips of the steps that follow a probe.
func (p *pipeline) expect(host *hosts.Host, conn hostconn.Host) {
	if !p.DryRun {
		p.Workload.Expect(conn)
		host.Backend.ExpectSubmit(conn)
	}
}

// prepare uploads and builds, once.
func (h *hostLaunch) prepare(ctx context.Context) error {
	if h.isPrepared() {
		return nil
	}
	conn, err := h.Connect(ctx)
	if err != nil {
		return err
	}
	h.pipeline.expect(h.Host, conn)
	prepared, err := h.pipeline.Workload.Prepare(ctx, h.Host, conn, h.person())
	if err != nil {
		return explain(ctx, h.Host, err)
	}
	h.prepared = prepared
	h.KeepOpen = true
	return nil
}

// claim has the host place its jobs again, under the launch lock, and hold their cards.
func (h *hostLaunch) claim(ctx context.Context) (err error) {
	h.Step("start", "claiming cards")
	var specs []job.Spec
	for range h.plan.Assignments {
		spec, err := h.prepared.Complete(h.newSpec())
		if err != nil {
			return err
		}
		specs = append(specs, spec)
	}
	policy := h.pipeline.Policy
	request := backend.Request{WillAttach: h.pipeline.WillAttach}
	request.LaunchRequest = protocol.LaunchRequest{Specs: specs, AllOrNone: policy.AllOrNone, Ticket: policy.Ticket}
	// Starting at once saves a round trip, for a job that depends on no other host's answer.
	request.StartsAtOnce = request.WillAttach && !policy.AllOrNone && h.queued == nil
	request.Notify = h.pipeline.notify.From(h.Target.Name)
	h.reservation, err = Claim(ctx, h.Host, request, h.pipeline.Probe)
	return err
}

func (h *hostLaunch) release(ctx context.Context) {
	clock.CleanUp(ctx, h.reservation.Release)
	h.reservation = nil
}

func (h *hostLaunch) start(ctx context.Context) error {
	if ctx.Err() != nil && !h.reservation.IsStarting() {
		h.release(ctx)
		return ctx.Err()
	}
	h.Step("start", "")
	reservation := h.reservation
	h.reservation = nil
	h.wasTold = true
	// After an interrupt the host still has to say what has started.
	listening, cancel := clock.CleanupContext(ctx)
	defer cancel()
	starts, failure := reservation.Start(listening, func(step string) { h.Step(step, "") })
	anyStarted := false
	for i, spec := range reservation.Specs() {
		j, err := h.describe(spec, starts[i])
		failure = cmp.Or(failure, err)
		if starts[i].Failure == "" {
			anyStarted = true
		} else if h.pipeline.Group == nil {
			continue
		}
		h.jobs = append(h.jobs, j)
	}
	if !anyStarted {
		return explain(ctx, h.Host, failure)
	}
	return failure
}

// describe returns a job as its start has left it, and why that is a failure if it is one.
func (h *hostLaunch) describe(spec job.Spec, start job.Start) (job.Job, error) {
	j := spec.Job()
	j.Handle = start.Handle
	j.Name = cmp.Or(start.Name, j.Name)
	j.Port = cmp.Or(start.Port, j.Port)
	if start.Scheduled != nil {
		j.Kind, j.Scheduled = start.Scheduled.Kind(), start.Scheduled
	}
	switch {
	case start.Failure != "":
		j.State = job.Failed
		return j, h.explainStart(start)
	case start.Waiting != "":
		j = waitingJob(spec, start.Waiting)
		j.Handle = start.Handle
	case start.Handle == "":
		j.State = job.Unknown
	case start.Scheduled == nil:
		j.State, j.Started = job.Running, time.Now()
	}
	if start.Exit == nil {
		return j, nil
	}
	j.State = start.Exit.State()
	j.Ended = j.Started
	j.ExitCode = &start.Exit.Code
	if j.State == job.Done {
		h.Warn(j.Name + " has already ended, with exit code 0")
		return j, nil
	}
	message := fmt.Sprintf("%s died at once, with exit code %d:\n%s", j.Name, start.Exit.Code, h.prepared.Redact(start.LastLines))
	return j, hint.With(errors.New(strings.TrimSuffix(message, ":\n")), "'fleet on %s logs %s' shows all its output", h.Target.Name, j.Name)
}

func (h *hostLaunch) explainStart(start job.Start) error {
	err := h.prepared.ExplainStart(start.Failure)
	if start.Hint != "" {
		err = hint.With(err, "%s", start.Hint)
	}
	if start.IsHostFault {
		return protocol.Fail(protocol.HostFault, err).Err()
	}
	return err
}

func (h *hostLaunch) close(ctx context.Context) {
	h.prepared.Close(ctx)
	h.prepared = nil
	h.KeepOpen = h.ticket.isHeld()
}

// dropConnection forgets a dead connection, and the upload that has ended with it.
func (h *hostLaunch) dropConnection() {
	h.Disconnect()
	h.prepared = nil
	h.KeepOpen = false
}
