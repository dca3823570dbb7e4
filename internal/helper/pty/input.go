//go:build linux

package pty

import (
	"io"

	"github.com/fleet/fleet/internal/frame"
	"github.com/fleet/fleet/internal/job"
)

// An Input is what a person's keyboard and window act on.
type Input interface {
	io.Writer
	Resize(job.WindowSize)
}

// TakeInput passes on a client's keys and window sizes, until the client has gone.
func TakeInput(client *frame.Conn, to Input) {
	for {
		received, err := client.Receive()
		switch {
		case err != nil:
			return
		case received.Kind == frame.Stdin:
			_, _ = to.Write(received.Data) // fails only once the program has ended
		case received.Kind == frame.Resize:
			if size, err := frame.Decode[job.WindowSize](received); err == nil {
				to.Resize(size)
			}
		}
	}
}
