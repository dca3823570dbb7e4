// Package enter runs commands within a running job, with its folder, cards and variables.
package enter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/fleet/fleet/internal/bootstrap"
	"github.com/fleet/fleet/internal/frame"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
)

// A Command is what to run within a job.
type Command struct {
	Text     string    // for a shell; "" for an interactive one
	Terminal *Terminal // nil for pipes

	Stdin          io.Reader // nil for none; a Read may still be under way when Run returns
	Stdout, Stderr io.Writer

	helper string // a command of the helper, to run in place of Text
}

// A Terminal is the client's own.
type Terminal struct {
	job.Terminal
	Resizes <-chan job.WindowSize
}

// Check returns why j cannot be entered.
func Check(j job.Job) error {
	switch {
	case !j.Mine:
		return hint.None(fmt.Errorf("%s is not yours, and only its owner can enter a job", j.Name))
	case j.Scheduled != nil:
		return hint.Usage(fmt.Errorf("%s runs under %s, where fleet cannot enter a job", j.Name, j.Scheduled.Scheduler),
			"on the login node, run: srun --jobid %s --overlap --pty bash", j.Scheduled.ID)
	case j.Kind != job.KindProcess && j.Kind != job.KindContainer:
		return hint.Usage(fmt.Errorf("%s is a batch's queue, and no job to enter", j.Name), "name one of its tasks, which 'fleet ps' lists")
	case j.State != job.Running:
		return hint.With(fmt.Errorf("%s is %s, and only a running job can be entered", j.Name, j.State), "'fleet ps' lists your jobs")
	}
	return nil
}

// Run returns the command's exit code, which is 128+N after signal N. If ctx ends or the link is lost, the command gets SIGHUP.
func Run(ctx context.Context, host hostconn.Host, j job.Job, command Command) (exitCode int, err error) {
	if err := Check(j); err != nil {
		return 0, err
	}
	request := protocol.Enter{Job: j.ID, Text: job.Text(cmp.Or(command.Text, job.InteractiveShell())), Helper: command.helper}
	if j.Kind == job.KindContainer {
		request.Container = j.Handle
	}
	if command.Terminal != nil {
		request.Terminal = &command.Terminal.Terminal
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	pipe, err := bootstrap.Pipe(ctx, host, protocol.CommandEnter)
	if err != nil {
		return 0, err
	}
	helper := frame.NewConn(pipe, pipe)
	_ = frame.SendJSON(helper, frame.Start, request) // the answer has a better reason
	ended, err := passStreams(ctx, helper, command)
	return ended.Code, cmp.Or(err, ended.Failure.Err())
}

// passStreams passes on the command's streams until the helper's last frame. It returns at once when ctx ends, also on a dead link.
func passStreams(ctx context.Context, helper *frame.Conn, command Command) (protocol.Ended, error) {
	go sendInput(helper, command.Stdin)
	if command.Terminal != nil {
		go sendResizes(ctx, helper, command.Terminal.Resizes)
	}
	type arrival struct {
		frame.Frame
		err error
	}
	arrivals := make(chan arrival)
	go func() {
		for {
			received, err := helper.Receive()
			select {
			case arrivals <- arrival{received, err}:
			case <-ctx.Done():
				return
			}
		}
	}()
	for {
		var next arrival
		select {
		case next = <-arrivals:
		case <-ctx.Done():
			return protocol.Ended{}, context.Cause(ctx)
		}
		err := next.err
		switch {
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			err = errors.New("the session was cut short on the host")
		case err != nil:
		case next.Kind == frame.Stdout:
			_, err = command.Stdout.Write(next.Data)
		case next.Kind == frame.Stderr:
			_, err = command.Stderr.Write(next.Data)
		case next.Kind == frame.End:
			return frame.Decode[protocol.Ended](next.Frame)
		}
		if err != nil {
			return protocol.Ended{}, err
		}
	}
}

// A send that fails shows as the end of what is received, with a better reason.
func sendInput(helper *frame.Conn, stdin io.Reader) {
	if stdin != nil {
		_, _ = io.Copy(helper.Writer(frame.Stdin), stdin)
	}
	_ = helper.Send(frame.StdinEnded, nil)
}

func sendResizes(ctx context.Context, helper *frame.Conn, sizes <-chan job.WindowSize) {
	for {
		select {
		case size, isOpen := <-sizes:
			if !isOpen {
				return
			}
			_ = frame.SendJSON(helper, frame.Resize, size)
		case <-ctx.Done():
			return
		}
	}
}
