//go:build linux

// Package queue works off a batch's spool with no client there. A worker waits for cards and gives each task
// a runner, which has it supervised, gathers its results and records its end. A session carries out a client's orders.
package queue

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/helper/detach"
	"github.com/fleet/fleet/internal/helper/notify"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/helper/queue/store"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/spool"
)

// replySize is how many records or transfers go in one reply, which keeps it well under the protocol's limit.
const replySize = 200

type session struct {
	client *protocol.Client
	name   spool.Name
	spool  *store.Spool

	presence store.ClientLock
	changes  *store.Watcher
	planSeen int64 // how much of the plan the client has

	cannotNotify []string
}

// Serve is the command spool.Command.
func Serve(dirs hostdir.Dirs, _ []string) error {
	return serve(dirs, protocol.Greet(os.Stdin, os.Stdout))
}

func serve(dirs hostdir.Dirs, client *protocol.Client) error {
	s := &session{client: client}
	defer s.close()
	err := s.open(dirs)
	for err == nil {
		err = s.answer()
	}
	if !errors.Is(err, protocol.ErrClientGone) {
		protocol.Send(client, spool.Reply{Failure: protocol.FailureOf(err)})
	}
	return nil
}

// close leaves it to the worker to move tasks, and starts one if there is none and others may have tasks for it.
// An end that has come meanwhile is told now.
func (s *session) close() {
	defer s.presence.Release()
	if s.spool == nil || s.spool.IsOld() {
		return
	}
	if settings, err := s.spool.Settings(); err != nil || len(settings.Peers) == 0 && !s.spool.OwesNews() {
		return
	}
	// Under the lock, a worker that is about to end either sees that the client has gone, or has ended by now.
	err := s.spool.Locked(func() error {
		s.presence.Release()
		return nil
	})
	if err == nil {
		_ = ensureWorker(s.spool) // nobody is there to be told
		startNews(s.spool)
	}
}

func (s *session) open(dirs hostdir.Dirs) (err error) {
	s.name, err = protocol.Receive[spool.Name](s.client)
	if err != nil {
		return err
	}
	s.spool, err = store.Create(dirs, filepath.Join(dirs.Projects(), s.name.Path()))
	if err != nil {
		return err
	}
	if err := s.announce(); err != nil {
		return err
	}
	if err := s.spool.Locked(s.spool.Unpack); err != nil {
		return err
	}
	if !s.spool.IsOld() {
		if err := s.spool.Locked(s.spool.Repair); err != nil {
			return err
		}
	}
	about := spool.About{ID: s.spool.ID, Dir: s.spool.Dir, PlanLocation: s.spool.PlanLocation()}
	about.CodeIDs, err = s.spool.CodeIDs()
	if err != nil {
		return err
	}
	hostname, err := os.Hostname()
	if err != nil {
		return err
	}
	about.Host = dirs.Login + "@" + hostname
	if ends := strings.Fields(os.Getenv("SSH_CONNECTION")); len(ends) == 4 {
		about.Address = ends[2]
	}
	about.Unfit = protocol.FailureOf(detach.CheckSurvival(dirs.Login))
	protocol.Send(s.client, spool.Reply{About: &about})
	s.changes = s.spool.Watch()
	return s.report()
}

// announce keeps clean from the batch's code. An old spool is left to Upgrade, which must see whether an older client is there.
func (s *session) announce() error {
	if s.spool.IsOld() {
		return nil
	}
	if err := s.presence.Renew(s.spool); !hostdir.IsDiskFull(err) { // the report tells of that
		return err
	}
	return nil
}

// answer carries out one message's orders, makes sure that there is a worker if there is work, and reports.
func (s *session) answer() error {
	orders, err := protocol.Receive[spool.Orders](s.client)
	if err != nil {
		return err
	}
	if s.spool.IsGone() {
		return fmt.Errorf("%s has been removed", s.spool.Dir)
	}
	// Only now, since a client that refuses to go on must leave the old worker at work.
	if orders.Settings != nil && s.spool.IsOld() {
		if err := s.whileBusy(func(context.Context) error { return s.upgrade() }); err != nil {
			return err
		}
	}
	if err := s.announce(); err != nil {
		return err
	}
	if orders.Code != nil {
		if err := s.whileBusy(func(ctx context.Context) error { return addCode(ctx, s.spool, *orders.Code) }); err != nil {
			return err
		}
	}
	if !orders.Empty() {
		if err := s.spool.Locked(func() error { return s.carryOut(orders) }); err != nil {
			return err
		}
	}
	// A worker that is woken looks at the cards, and a mere question is no reason to.
	if !orders.Empty() || !s.spool.HasWorker() {
		if err := ensureWorker(s.spool); err != nil && s.spool.FullDisk() == "" {
			return err
		}
	}
	if orders.AwaitNews > 0 {
		s.changes.Await(orders.AwaitNews)
	}
	return s.report()
}

func (s *session) upgrade() error {
	program, err := startScript(s.spool)
	if err != nil {
		return err
	}
	return s.spool.Upgrade(program)
}

func (s *session) carryOut(orders spool.Orders) error {
	if err := s.spool.Unpack(); err != nil { // a clean does not see this client while /var/tmp is wiped
		return err
	}
	for _, folder := range orders.Protect {
		if err := s.spool.Protect(folder); err != nil {
			return err
		}
	}
	if orders.Settings != nil {
		program, err := startScript(s.spool)
		if err != nil {
			return err
		}
		if err := s.spool.Configure(s.name, *orders.Settings, program); err != nil {
			return err
		}
	}
	if orders.PlanLocation != nil {
		if err := s.spool.SetPlanLocation(*orders.PlanLocation); err != nil {
			return err
		}
	}
	if orders.News != nil {
		if err := s.spool.SetNews(*orders.News); err != nil {
			return err
		}
		s.cannotNotify = notify.Warnings(orders.News.To)
	}
	if orders.Resume {
		if err := s.spool.Resume(); err != nil {
			return err
		}
	}
	if len(orders.Plan) > 0 {
		if err := s.spool.AddToPlan(orders.Plan); err != nil {
			return err
		}
	}
	if len(orders.Deliveries) > 0 && s.spool.IsOld() {
		return errors.New("tasks were delivered before the settings")
	}
	// The client sees from the records what a full disk has kept from being done, and orders it again.
	err := s.changeEntries(orders)
	if hostdir.IsDiskFull(err) {
		s.spool.NoteFault(err, "")
		return nil
	}
	return err
}

func (s *session) changeEntries(orders spool.Orders) error {
	// Moves first, since they are what relieves a full disk.
	if err := s.spool.Send(orders.Moves); err != nil {
		return err
	}
	for _, entry := range orders.Cancel {
		if err := s.spool.Cancel(entry, spool.CancelledLine); err != nil {
			return err
		}
	}
	for _, delivery := range orders.Deliveries {
		if err := s.spool.Deliver(delivery.Entry, delivery.Spec); err != nil {
			return err
		}
	}
	return nil
}

// report reads under the spool's lock, so that it tells only of what is on disk.
// It sends without that lock, which must never depend on the connection.
func (s *session) report() error {
	if err := s.reportPlan(); err != nil {
		return err
	}
	if err := s.reportRecords(); err != nil {
		return err
	}
	status := s.spool.Status()
	status.CannotNotify = s.cannotNotify
	protocol.Send(s.client, spool.Reply{Status: &status})
	return nil
}

func (s *session) reportPlan() error {
	var size int64
	err := s.spool.Locked(func() (err error) {
		size, err = s.spool.PlanSize()
		return err
	})
	if err != nil {
		return err
	}
	var reply spool.Reply
	err = s.spool.ReadPlan(s.planSeen, size, func(transfer spool.Transfer) {
		reply.Plan = append(reply.Plan, transfer)
		if len(reply.Plan) == replySize {
			protocol.Send(s.client, reply)
			reply.Plan = reply.Plan[:0]
		}
	})
	if len(reply.Plan) > 0 {
		protocol.Send(s.client, reply)
	}
	s.planSeen = size
	return err
}

func (s *session) reportRecords() error {
	var (
		entries []spool.Entry
		failed  error
	)
	err := s.changes.EachChanged(func(entry spool.Entry) bool {
		entries = append(entries, entry)
		if len(entries) == replySize {
			failed = s.sendRecords(entries)
			entries = entries[:0]
		}
		return failed == nil
	})
	if err := errors.Join(err, failed); err != nil || len(entries) == 0 {
		return err
	}
	return s.sendRecords(entries)
}

func (s *session) sendRecords(entries []spool.Entry) error {
	records := map[spool.Entry]string{}
	err := s.spool.Locked(func() error {
		for _, entry := range entries {
			text, err := s.spool.RecordText(entry)
			if err != nil {
				return err
			}
			records[entry] = spool.Shorten(text)
		}
		return nil
	})
	if err == nil {
		protocol.Send(s.client, spool.Reply{Records: records})
	}
	return err
}

// whileBusy sends empty replies during work that may take long, so that the client does not give up on the host.
func (s *session) whileBusy(work func(context.Context) error) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- work(ctx) }()
	for {
		select {
		case err := <-done:
			return err
		case <-time.After(10 * time.Second):
			protocol.Send(s.client, spool.Reply{})
		case <-s.client.Gone():
			cancel()
			return errors.Join(protocol.ErrClientGone, <-done)
		}
	}
}
