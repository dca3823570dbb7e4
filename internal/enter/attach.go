package enter

import (
	"context"
	"errors"
	"io"

	"github.com/fleet/fleet/internal/bootstrap"
	"github.com/fleet/fleet/internal/frame"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/remote"
)

// ErrNoTerminal says that a job has no terminal of its own, or none any more.
var ErrNoTerminal = errors.New("the job has no terminal")

// An Attachment is a client's place at a job's own terminal.
type Attachment struct {
	// Shell is set if the job's files are to follow its owner's edits.
	Shell *protocol.Shell

	pipe   *remote.Pipe
	helper *frame.Conn
}

// Attach waits while the job does. It fails with ErrNoTerminal.
func Attach(ctx context.Context, host hostconn.Host, request protocol.Attach) (*Attachment, error) {
	pipe, err := bootstrap.Pipe(ctx, host, protocol.CommandTerminal)
	if err != nil {
		return nil, err
	}
	helper := frame.NewConn(pipe, pipe)
	_ = frame.SendJSON(helper, frame.Start, request) // the answer has a better reason
	attached, err := frame.ReceiveStart[protocol.Attached](helper)
	switch {
	case err != nil:
	case attached.Failure != nil:
		err = attached.Failure.Err()
	case !attached.HasTerminal:
		err = ErrNoTerminal
	default:
		return &Attachment{Shell: attached.Shell, pipe: pipe, helper: helper}, nil
	}
	pipe.Close()
	return nil, err
}

// Use passes on keys, sizes and output until the terminal closes or ctx ends. The job goes on without it.
func (a *Attachment) Use(ctx context.Context, keys io.Reader, screen io.Writer, resizes <-chan job.WindowSize) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	_, err := passStreams(ctx, a.helper, Command{Terminal: &Terminal{Resizes: resizes}, Stdin: keys, Stdout: screen, Stderr: screen})
	return err
}

// Close leaves the terminal.
func (a *Attachment) Close() { a.pipe.Close() }
