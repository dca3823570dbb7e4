//go:build linux

package pty

import (
	"github.com/fleet/fleet/internal/frame"
	"github.com/fleet/fleet/internal/job"
)

// TakeInput passes on a client's keys and window sizes, until the client has gone.
func (p *PTY) TakeInput(client *frame.Conn) {
	for {
		received, err := client.Receive()
		switch {
		case err != nil:
			return
		case received.Kind == frame.Stdin:
			_, _ = p.Write(received.Data) // fails only once the program has ended
		case received.Kind == frame.Resize:
			if size, err := frame.Decode[job.WindowSize](received); err == nil {
				p.Resize(size)
			}
		}
	}
}
