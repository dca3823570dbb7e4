package cli

import (
	"context"
	"errors"
	"time"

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
	return func(h *hosts.Host, conn hostconn.Host, j job.Job) (job.Job, error) {
		for {
			attachment, err := a.awaitTerminal(ctx, conn, j, wasShown)
			switch {
			case errors.Is(err, enter.ErrNoTerminal) && wasShown:
				return job.Job{}, nil
			case errors.Is(err, enter.ErrNoTerminal):
				return showOutput(h, conn, j)
			case err != nil:
				return job.Job{}, err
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
				return job.Job{}, err
			}
		}
	}
}

// waitNoteDelay is how long fleet waits for a job's terminal before it says so.
const waitNoteDelay = 3 * time.Second

func (a *app) awaitTerminal(ctx context.Context, conn hostconn.Host, j job.Job, wasShown bool) (*enter.Attachment, error) {
	if wasShown || j.State == job.Pending {
		note := time.AfterFunc(waitNoteDelay, func() { a.term.Note("waiting for %s to get its cards or end; 'fleet ps' tells more", j.Name) })
		defer note.Stop()
	}
	return enter.Attach(ctx, conn, protocol.Attach{Job: j.ID, Size: a.term.Describe().Size, AwaitsEnd: wasShown})
}
