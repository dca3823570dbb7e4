// Package client is a client's side of a batch's spool on one host. Giving orders takes the helper.
// Looking, listing and cancelling are short scripts, which copy nothing to the host.
package client

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/bootstrap"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/spool"
	"github.com/fleet/fleet/remote"
)

// answerTimeout is a little more than the host waits for the spool's lock.
const answerTimeout = time.Minute

var errSilent = &remote.UnreachableError{Err: &remote.TimeoutError{Script: "the batch's spool", After: answerTimeout}}

// A Session is a client's line to a spool. Its methods are to be called one at a time.
type Session struct {
	spool.About
	Name spool.Name

	host   hostconn.Host
	helper *bootstrap.Session // nil if the session only looks
}

// Expect begins the round trips of an Open that is about to follow.
func Expect(host hostconn.Host) { bootstrap.Expect(host, spool.Command) }

// Open returns all that a spool knows, and makes it if there is none.
func Open(ctx context.Context, host hostconn.Host, name spool.Name) (*Session, spool.Report, error) {
	helper, err := bootstrap.Start(ctx, host, spool.Command)
	if err != nil {
		return nil, spool.Report{}, err
	}
	s := &Session{Name: name, host: host, helper: helper}
	report, err := exchange(ctx, s, name)
	if err != nil {
		s.Close()
		return nil, spool.Report{}, err
	}
	return s, report, nil
}

// Ask has orders carried out, makes sure that there is a worker if there is work, and returns what is new.
// A session from Look takes no orders, and looks again.
func (s *Session) Ask(ctx context.Context, orders *spool.Orders) (spool.Report, error) {
	switch {
	case s.helper != nil:
		return exchange(ctx, s, orders)
	case !orders.Empty():
		return spool.Report{}, errors.New("a look at a spool takes no orders")
	}
	_, report, err := look(ctx, s.host, s.Name)
	return report, err
}

// Close leaves the spool to its worker.
func (s *Session) Close() {
	if s.helper != nil {
		s.helper.Close()
	}
}

// Results returns the folder on the host that holds the tasks' results.
func (s *Session) Results() string { return spool.ResultsDir(s.Dir) }

func exchange[T any](ctx context.Context, s *Session, message T) (spool.Report, error) {
	var report spool.Report
	if err := bootstrap.Send(s.helper, message); err != nil {
		return report, err
	}
	var size budget
	for {
		reply, err := s.receive(ctx)
		if err != nil {
			return spool.Report{}, err
		}
		if reply.About != nil {
			s.About = *reply.About
		}
		for _, transfer := range reply.Plan {
			report.Plan = append(report.Plan, transfer)
			size.spend(transfer.String())
		}
		for entry, text := range reply.Records {
			report.Records = append(report.Records, spool.ParseRecord(entry, text))
			size.spend(text)
		}
		if err := size.check(); err != nil {
			return spool.Report{}, err
		}
		if reply.Status != nil {
			report.Status = *reply.Status
			return report, nil
		}
	}
}

func (s *Session) receive(ctx context.Context) (spool.Reply, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, answerTimeout, errSilent)
	defer cancel()
	reply, err := bootstrap.Receive[spool.Reply](ctx, s.helper)
	if err != nil {
		return reply, err
	}
	return reply, reply.Failure.Err()
}

// A budget counts about how much memory a Report takes.
type budget int64

func (b *budget) spend(text string) {
	const record, listItem = 200, 24
	*b += budget(record + len(text) + listItem*strings.Count(text, ","))
}

func (b *budget) check() error {
	if *b <= 2_000_000_000 {
		return nil
	}
	return hint.With(errors.New("the spool's answer would take more than 2 GB of memory"), "start the batch again with --fresh, or split it")
}
