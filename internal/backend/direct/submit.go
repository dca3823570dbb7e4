package direct

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/fleet/fleet/internal/backend"
	"github.com/fleet/fleet/internal/bare"
	"github.com/fleet/fleet/internal/bootstrap"
	"github.com/fleet/fleet/internal/clock"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/remote"
)

const (
	// claimTime is how much longer than for the launch lock a host may take to probe and claim.
	claimTime      = time.Minute
	releaseTimeout = 25 * time.Second
	startTimeout   = 12 * time.Minute
)

// Submit implements backend.Backend. The host's helper places the jobs and claims their cards. protocol.KindOf tells its refusals apart.
func (Backend) Submit(ctx context.Context, host hostconn.Host, request backend.Request) (backend.Reservation, error) {
	session, err := bootstrap.Start(ctx, host, protocol.CommandLaunch)
	if err != nil {
		return nil, err
	}
	r := &reservation{session: session, host: host, request: request}
	if err := r.claim(ctx); err != nil {
		session.Close()
		return nil, err
	}
	return r, nil
}

type reservation struct {
	session *bootstrap.Session
	host    hostconn.Host
	request backend.Request

	specs      []job.Spec
	warnings   []string
	isStarting bool
	lost       error // why nobody knows whether the jobs have started
}

func (r *reservation) claim(ctx context.Context) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if err := bootstrap.Send(r.session, r.request.LaunchRequest); err != nil {
		return err
	}
	r.isStarting = r.request.StartsAtOnce
	if r.request.WillAttach {
		bare.ExpectAttach(r.host, r.request.Specs[0])
	}
	claimed, err := r.awaitClaim(ctx)
	return r.noteClaim(claimed, err)
}

var errNoAssignment = errors.New("fleet's helper has neither accepted a job nor said why")

// noteClaim takes the host's last reply, or the error that came in its place.
// That is no error of Submit if the jobs may be starting: Start then reports them as unknown.
func (r *reservation) noteClaim(claimed protocol.Claimed, err error) error {
	if err == nil && claimed.Failure == nil && len(claimed.Assignments) == 0 {
		err = errNoAssignment
	}
	if err != nil && r.isStarting {
		r.lost = explainSilence(err)
		for _, spec := range r.request.Specs {
			spec.Assigned.Name = cmp.Or(spec.Name, spec.NamePrefix)
			r.specs = append(r.specs, spec)
		}
		return nil
	}
	if err != nil {
		return err
	}
	if claimed.Failure != nil {
		return claimed.Failure.Err()
	}
	r.warnings = claimed.Warnings
	r.isStarting = claimed.IsStarting
	for i, spec := range r.request.Specs[:min(len(claimed.Assignments), len(r.request.Specs))] {
		spec.Assigned = claimed.Assignments[i]
		r.specs = append(r.specs, spec)
	}
	return nil
}

// awaitClaim returns the last reply to the request.
func (r *reservation) awaitClaim(ctx context.Context) (protocol.Claimed, error) {
	for {
		claimed, err := r.receiveClaimed(ctx)
		switch {
		case err != nil:
			return claimed, err
		case claimed.IsSlow:
			r.isStarting = false
		case claimed.Waiting == "":
			return claimed, nil
		case r.request.Waiting != nil:
			r.request.Waiting(claimed.Waiting)
		}
	}
}

func (r *reservation) receiveClaimed(ctx context.Context) (protocol.Claimed, error) {
	if r.isStarting { // after an interrupt the host still has to say what has started
		listening, cancel := clock.CleanupContext(ctx)
		defer cancel()
		ctx = listening
	}
	limit := cmp.Or(r.request.LockTimeout, protocol.LongestLockWait) + claimTime
	ctx, cancel := context.WithTimeoutCause(ctx, limit, &remote.TimeoutError{Script: "claiming", After: limit})
	defer cancel()
	return bootstrap.Receive[protocol.Claimed](ctx, r.session)
}

func (r *reservation) IsStarting() bool   { return r.isStarting }
func (r *reservation) Specs() []job.Spec  { return r.specs }
func (r *reservation) Warnings() []string { return r.warnings }

func (r *reservation) Start(ctx context.Context, step func(string)) ([]job.Start, error) {
	defer r.session.Close()
	limit := startTimeout
	for _, spec := range r.specs {
		if spec.Replace != nil {
			limit += spec.Replace.StopTimeout + spec.Replace.ReadyTimeout
		}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, &remote.TimeoutError{Script: "starting", After: limit})
	defer cancel()
	starts := make([]job.Start, len(r.specs))
	if r.lost != nil {
		return starts, r.lost
	}
	if !r.isStarting {
		if err := bootstrap.Send(r.session, protocol.Go{}); err != nil {
			return starts, err
		}
	}
	for reported := 0; reported < len(r.specs); {
		report, err := bootstrap.Receive[protocol.Report](ctx, r.session)
		if err != nil {
			return starts, explainSilence(err)
		}
		i := slices.IndexFunc(r.specs, func(spec job.Spec) bool { return spec.ID == report.ID })
		switch {
		case i >= 0 && report.Start != nil:
			starts[i] = *report.Start
			reported++
		case report.Step != "":
			step(report.Step)
		}
	}
	return starts, nil
}

func explainSilence(err error) error {
	_, wasKilled := errors.AsType[*remote.ExitError](err)
	if !errors.Is(err, io.EOF) && !wasKilled {
		return err
	}
	return hint.With(errors.New("the start was cut short on the host"), "'fleet ps' shows what runs there")
}

func (r *reservation) Release(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	return r.session.Finish(ctx)
}
