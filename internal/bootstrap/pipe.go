package bootstrap

import (
	"context"
	"fmt"
	"io"

	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/remote"
)

// Pipe runs a command of the helper that greets with the line protocol.Hello, and returns its stdin and what follows on its stdout.
func Pipe(ctx context.Context, host hostconn.Host, args ...string) (*remote.Pipe, error) {
	var greeted *remote.Pipe
	err := withHelper(ctx, host, args, func(script sh.Script) error {
		pipe, err := host.Pipe(ctx, script)
		if err != nil {
			return err
		}
		greeting := make([]byte, len(protocol.Hello)+1)
		_, err = io.ReadFull(pipe, greeting)
		if err == nil && string(greeting) != protocol.Hello+"\n" {
			err = fmt.Errorf("fleet's helper greeted with %q", greeting)
		}
		if err != nil {
			pipe.Close()
			return err
		}
		greeted = pipe
		return nil
	})
	return greeted, err
}
