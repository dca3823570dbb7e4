//go:build linux

package terminal

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/fleet/fleet/internal/frame"
	"github.com/fleet/fleet/internal/helper/claim"
	"github.com/fleet/fleet/internal/helper/proc"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/helper/record"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sameuser"
)

const pollInterval = 50 * time.Millisecond

// Main serves protocol.CommandTerminal: it joins a client to the socket of a job's terminal.
func Main(dirs hostdir.Dirs, _ []string) error {
	fmt.Fprintln(os.Stdout, protocol.Hello)
	client := frame.NewConn(os.Stdin, os.Stdout)
	request, err := frame.ReceiveStart[protocol.Attach](client)
	if err != nil {
		return err
	}
	if !job.IsID(request.Job) {
		return errors.New("terminal takes a job's id")
	}
	frames := make(chan frame.Frame)
	go func() {
		defer close(frames)
		for {
			received, err := client.Receive()
			if err != nil {
				return
			}
			frames <- received
		}
	}()
	conn, err := await(dirs, request, frames)
	if conn == nil {
		return frame.SendJSON(client, frame.Start, protocol.Attached{Failure: protocol.FailureOf(err)})
	}
	proc.OnHangUp(func() { conn.Close() })
	supervisor := frame.NewConn(conn, conn)
	_ = frame.SendJSON(supervisor, frame.Start, request) // a socket that has closed shows in what is read
	go func() {
		defer conn.Close()
		for received := range frames {
			_ = supervisor.Send(received.Kind, received.Data)
		}
	}()
	if sent, _ := io.Copy(os.Stdout, conn); sent == 0 { // the job has just ended
		return frame.SendJSON(client, frame.Start, protocol.Attached{})
	}
	return nil
}

// await returns nil if the job has no terminal and will get none, or if the client's frames end first.
func await(dirs hostdir.Dirs, request protocol.Attach, frames <-chan frame.Frame) (*net.UnixConn, error) {
	folder := record.Of(dirs, request.Job)
	listed, _ := folder.Record()
	getsTerminal := listed.Spec != nil && listed.Spec.Terminal != nil
	for {
		mayStart := getsTerminal && folder.IsWaiting() || request.AwaitsEnd && claim.IsLive(dirs, request.Job)
		conn, err := dial(dirs, request.Job)
		if err == nil || errors.Is(err, sameuser.ErrOther) {
			return conn, err
		}
		if !mayStart {
			return nil, nil
		}
		select {
		case <-frames: // the client sends nothing before the answer
			return nil, nil
		case <-time.After(pollInterval):
		}
	}
}
