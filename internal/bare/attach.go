package bare

import (
	"context"
	"io"
	"strings"

	"github.com/fleet/fleet/internal/bootstrap"
	"github.com/fleet/fleet/internal/frame"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
)

// ExpectAttach begins the Attach of a job that is being launched, unless that may have to wait for its start.
func ExpectAttach(host hostconn.Host, spec job.Spec) {
	if spec.Kind() == job.KindProcess && spec.Terminal == nil && !spec.MayStartLater() {
		bootstrap.Expect(host, protocol.CommandAttach, spec.ID, protocol.AttachEarly)
	}
}

func attachArgs(j job.Job) []string {
	args := []string{protocol.CommandAttach, j.Handle}
	if j.Kind == job.KindProcess && j.State == job.Running {
		args = append(args, protocol.AttachEarly) // as ExpectAttach has it
	}
	return args
}

// Attach implements hostconn.Manager.
func (Manager) Attach(ctx context.Context, host hostconn.Host, j job.Job, stdout, stderr io.Writer) (job.Job, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	received, fromHelper := io.Pipe()
	defer received.Close()
	go func() {
		fromHelper.CloseWithError(bootstrap.Stream(ctx, host, fromHelper, io.Discard, attachArgs(j)...))
	}()
	frames := frame.NewConn(received, io.Discard)
	for {
		next, err := frames.Receive()
		switch {
		case err == io.EOF: //nolint:errorlint // a lost connection may wrap it
			return job.Job{}, nil
		case err != nil:
		case next.Kind == frame.Stdout:
			_, err = stdout.Write(next.Data)
		case next.Kind == frame.Stderr:
			_, err = stderr.Write(next.Data)
		case next.Kind == frame.End:
			return describeEnd(host, j, next)
		}
		if err != nil {
			return job.Job{}, err
		}
	}
}

// describeEnd returns the job as a list would show it, or none if only a list can tell.
func describeEnd(host hostconn.Host, j job.Job, end frame.Frame) (job.Job, error) {
	record, err := frame.Decode[protocol.EndedRecord](end)
	if err != nil {
		return job.Job{}, err
	}
	var e entry
	for _, file := range record.Files {
		for line := range strings.Lines(string(file.Text)) {
			e.readFile(file.Name, strings.TrimSuffix(line, "\n"))
		}
	}
	if e.record == nil || e.kind() != job.KindProcess || len(e.exit) == 0 {
		return job.Job{}, nil
	}
	ended := e.describe(j.Handle, job.NewPerson(record.Login, host.Owner))
	ended.Name = j.Name
	return ended, nil
}
