package helper

import (
	"context"
	"os"
	"time"

	"github.com/fleet/fleet/internal/helper/admit"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hostdir"
)

// replyInterval is the longest that a client waits for its next Outlook, and so to change its ticket.
const replyInterval = 2 * time.Second

// wait serves protocol.CommandWait.
func wait(dirs hostdir.Dirs, _ []string) error {
	client := protocol.Greet(os.Stdin, os.Stdout)
	request, err := protocol.Receive[protocol.WaitRequest](client)
	if err != nil {
		return err
	}
	waiter := admit.NewWaiter(dirs, admit.ThisHost{}, time.Now().Add(-request.Waited))
	defer waiter.Leave()

	var told protocol.Outlook
	var toldAt time.Time
	outlook, isAsked := outlookOf(waiter, request), true
	for {
		if isAsked && (outlook != told || time.Since(toldAt) >= replyInterval) {
			protocol.Send(client, outlook)
			told, toldAt, isAsked = outlook, time.Now(), false
		}
		select {
		case <-client.Gone():
			return nil
		case <-time.After(admit.PollInterval):
		}
		if client.HasMessage() {
			request, err = protocol.Receive[protocol.WaitRequest](client)
			if err != nil {
				return err
			}
			isAsked = true
		}
		if waiter.HasNews() && (!outlook.HasFailed || time.Since(toldAt) >= replyInterval) {
			outlook = outlookOf(waiter, request)
		}
	}
}

func outlookOf(waiter *admit.Waiter, wait protocol.WaitRequest) protocol.Outlook {
	ticket := wait.Ticket
	request := admit.Request{
		Spec: wait.Spec, Count: ticket.Count, AllOrNone: ticket.Together, IsNamed: true, Ticket: ticket, Probe: wait.Probe,
	}
	if ticket.Blocked != "" {
		waiter.Block(request, ticket.Blocked)
		return protocol.Outlook{Reason: ticket.Blocked}
	}
	plan, err := waiter.Look(context.Background(), request)
	if err != nil {
		return protocol.Outlook{Reason: err.Error(), HasFailed: true}
	}
	return protocol.Outlook{Room: plan.Room, Reason: plan.Shortfall, Place: plan.Place}
}
