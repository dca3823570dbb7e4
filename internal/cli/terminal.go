package cli

import (
	"context"
	"errors"

	"github.com/fleet/fleet/internal/edits"
	"github.com/fleet/fleet/internal/enter"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/jobctl"
	"github.com/fleet/fleet/internal/view"
)

// showTerminal joins the user's terminal to that of each attempt of a job. showOutput is for a job that has none, or has ended.
func (a *app) showTerminal(ctx context.Context, showOutput jobctl.Show) jobctl.Show {
	wasShown := false
	return func(h *hosts.Host, conn hostconn.Host, j job.Job) error {
		for {
			attachment, err := enter.Attach(ctx, conn, protocol.Attach{Job: j.ID, Size: a.term.Describe().Size, AwaitsEnd: wasShown})
			switch {
			case errors.Is(err, enter.ErrNoTerminal) && wasShown:
				return nil
			case errors.Is(err, enter.ErrNoTerminal):
				return showOutput(h, conn, j)
			case err != nil:
				return err
			}
			wasShown = true
			err = a.term.Lend(ctx, func(ctx context.Context, terminal *view.JobTerminal) error {
				if attachment.Shell != nil {
					go edits.Follow(ctx, h.Pool.Config, conn, j.ID, *attachment.Shell, terminal.Notice)
				}
				return attachment.Use(ctx, terminal.Keys, terminal, terminal.Resizes)
			})
			attachment.Close()
			if err != nil {
				return err
			}
		}
	}
}
