//go:build linux

// Package edits brings a person's edits into the files of a shell. It replaces only what the shell was given.
package edits

import (
	"cmp"
	"errors"
	"os"

	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/helper/stage"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

// Main serves protocol.CommandEdits.
func Main(hostdir.Dirs, []string) error {
	client := protocol.Greet(os.Stdin, os.Stdout)
	for {
		order, err := protocol.Receive[protocol.EditOrder](client)
		if errors.Is(err, protocol.ErrClientGone) {
			return nil
		}
		if err != nil {
			return err
		}
		reply, err := Apply(order)
		reply.Failure = protocol.FailureOf(err)
		protocol.Send(client, reply)
	}
}

// Apply carries out an order.
func Apply(order protocol.EditOrder) (reply protocol.EditReply, err error) {
	if !stage.IsUsedBy(order.Stage, order.Job) {
		return reply, errors.New("the shell has ended")
	}
	f, err := openFolder(order.Stage)
	if err != nil {
		return reply, err
	}
	defer f.close()

	for _, name := range append(f.givenBeyond(order.Offered, order.Whole), order.Removed...) {
		f.remove(string(name))
	}
	for i, edit := range order.Offered {
		if f.lacks(edit) {
			reply.Wanted = append(reply.Wanted, i)
		}
	}
	for _, edit := range order.Saved {
		keptAs, err := f.save(edit)
		outcome := protocol.EditOutcome{KeptAs: job.Text(keptAs)}
		if err != nil {
			outcome.Failure = cmp.Or(errors.Unwrap(err), err).Error() // without the draft's name
		}
		reply.Outcomes = append(reply.Outcomes, outcome)
	}
	return reply, f.record()
}
