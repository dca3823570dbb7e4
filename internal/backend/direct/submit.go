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

// Submit has the host's helper place the jobs and claim their cards. protocol.KindOf tells its refusals apart.
func Submit(ctx context.Context, host hostconn.Host, request backend.Request) (backend.Reservation, error) {
	session, err := bootstrap.Start(ctx, host, protocol.CommandLaunch)
	if err != nil {
		return nil, err
	}
	claimed, err := claim(ctx, session, request)
	if err != nil {
		session.Close()
		return nil, err
	}
	r := &reservation{session: session, warnings: claimed.Warnings, host: host, willAttach: request.WillAttach}
	for i, spec := range request.Specs[:min(len(claimed.Assignments), len(request.Specs))] {
		spec.Assigned = claimed.Assignments[i]
		r.specs = append(r.specs, spec)
	}
	return r, nil
}

func claim(ctx context.Context, session *bootstrap.Session, request backend.Request) (protocol.Claimed, error) {
	if err := bootstrap.Send(session, request.LaunchRequest); err != nil {
		return protocol.Claimed{}, err
	}
	limit := cmp.Or(request.LockTimeout, protocol.LongestLockWait) + claimTime
	for {
		receiving, cancel := context.WithTimeoutCause(ctx, limit, &remote.TimeoutError{Script: "claiming", After: limit})
		claimed, err := bootstrap.Receive[protocol.Claimed](receiving, session)
		cancel()
		if err != nil || claimed.Waiting == "" {
			return claimed, cmp.Or(err, claimed.Failure.Err())
		}
		if request.Waiting != nil {
			request.Waiting(claimed.Waiting)
		}
	}
}

type reservation struct {
	session  *bootstrap.Session
	specs    []job.Spec
	warnings []string

	host       hostconn.Host
	willAttach bool
}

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
	if err := bootstrap.Send(r.session, protocol.Go{}); err != nil {
		return starts, err
	}
	for _, spec := range r.specs {
		if r.willAttach && spec.Kind() == job.KindProcess && spec.Terminal == nil && !spec.MayStartLater() {
			bare.ExpectAttach(r.host, spec.ID)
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
