// Package backend is how a client has jobs run on a host: on its own cards, or by its scheduler.
package backend

import (
	"context"

	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/job"
)

// A Request is the jobs that one host is to start.
type Request struct {
	protocol.LaunchRequest
	// WillAttach says that the client follows each job as soon as it has started.
	WillAttach bool
	// Waiting, if not nil, is told what the host waits for before it can accept them.
	Waiting func(reason string)
	// Warn is told what goes wrong after the jobs have started. It must be set if Notify is.
	Warn func(warnings ...string)
}

// A Ticket is a client's place in a host's queue. It lapses when the client goes.
type Ticket interface {
	// Renew says what the ticket is for, and returns when there is news of it, or after a few seconds.
	Renew(ctx context.Context, request protocol.WaitRequest) (protocol.Outlook, error)
	Close()
}

// A Reservation is jobs that a host has accepted, and that wait to be started. It lapses when the client goes.
type Reservation interface {
	// Specs returns the accepted jobs, with what they were assigned.
	Specs() []job.Spec
	Warnings() []string
	// IsStarting reports whether the jobs may be starting already, as the request's StartsAtOnce allows. Then only Start may follow.
	IsStarting() bool
	// Start returns a Start for each of Specs, also with an error. Once it is called the jobs
	// start, whatever becomes of the client. step is told what the host is doing.
	Start(ctx context.Context, step func(string)) ([]job.Start, error)
	// Release gives everything back unused, and returns when the cards are free.
	Release(ctx context.Context) error
}
