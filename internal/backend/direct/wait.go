package direct

import (
	"context"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/backend"
	"github.com/fleet/fleet/internal/bootstrap"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/placement"
)

// outlookTimeout outlasts a probe that hangs.
const outlookTimeout = time.Minute

// Wait implements backend.Backend.
func (Backend) Wait(ctx context.Context, host hostconn.Host) (backend.Ticket, error) {
	session, err := bootstrap.Start(ctx, host, protocol.CommandWait)
	if err != nil {
		return nil, err
	}
	// Where sshd allows only two sessions, an upload needs both.
	return ticket{session, host.GiveWay(session.Close)}, nil
}

type ticket struct {
	session *bootstrap.Session
	forget  func()
}

func (t ticket) Renew(ctx context.Context, request protocol.WaitRequest) (protocol.Outlook, error) {
	ctx, cancel := context.WithTimeout(ctx, outlookTimeout)
	defer cancel()
	if err := bootstrap.Send(t.session, request); err != nil {
		return protocol.Outlook{}, err
	}
	return bootstrap.Receive[protocol.Outlook](ctx, t.session)
}

func (t ticket) Close() {
	t.forget()
	t.session.Close()
}

// Queue implements backend.Backend.
func (Backend) Queue(ctx context.Context, host hostconn.Host, options gpuprobe.Options) ([]placement.Standing, error) {
	options.AllowGPUs = nil // that is the user's own matter
	snapshot, err := gpuprobe.Probe(ctx, host.Conn, options)
	return placement.Queue(snapshot), err
}
