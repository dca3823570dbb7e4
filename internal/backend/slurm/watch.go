package slurm

import (
	"context"
	"fmt"

	"github.com/fleet/fleet/internal/backend"
	"github.com/fleet/fleet/internal/bootstrap"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
)

// Watch implements backend.Scheduler.
func (*Backend) Watch(ctx context.Context, host hostconn.Host, batch backend.Batch, news job.BatchNews) []string {
	return watch(ctx, host, protocol.Watch{Group: batchGroup(batch), News: news, IsBatch: true})
}

func watchJob(ctx context.Context, host hostconn.Host, group string, to job.Notify) []string {
	return watch(ctx, host, protocol.Watch{Group: group, News: job.BatchNews{ID: job.NewID(), To: to, Open: map[string]int{"": 0}}})
}

// watch returns warnings and no error, since the work is submitted by now.
func watch(ctx context.Context, host hostconn.Host, request protocol.Watch) (warnings []string) {
	request.List = job.Text(listCall(host, request.Group, nil).Source())
	reply, err := startWatcher(ctx, host, request)
	if err != nil {
		return []string{fmt.Sprintf("no news will be sent, since the login node cannot wait for the end: %v", err)}
	}
	return reply.Warnings
}

func startWatcher(ctx context.Context, host hostconn.Host, request protocol.Watch) (reply protocol.Watching, err error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	session, err := bootstrap.Start(ctx, host, protocol.CommandWatch)
	if err != nil {
		return reply, err
	}
	defer session.Close()
	if err := bootstrap.Send(session, request); err != nil {
		return reply, err
	}
	reply, err = bootstrap.Receive[protocol.Watching](ctx, session)
	if err != nil {
		return reply, err
	}
	return reply, reply.Failure.Err()
}
