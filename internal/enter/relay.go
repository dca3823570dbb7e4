package enter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/relay"
)

// Relay starts the helper within j, where it reaches the job's ports and files. It lasts until ctx or the job ends.
func Relay(ctx context.Context, host hostconn.Host, j job.Job) (*relay.Client, error) {
	stdin, toHelper := io.Pipe()
	fromHelper, stdout := io.Pipe()
	unwatch := context.AfterFunc(ctx, func() { stdout.CloseWithError(context.Cause(ctx)) })
	go func() {
		defer unwatch()
		var stderr firstBytes
		code, err := Run(ctx, host, j, Command{helper: protocol.CommandRelay, Stdin: stdin, Stdout: stdout, Stderr: &stderr})
		err = cmp.Or(err, explainEnd(j, code, string(stderr)))
		stdout.CloseWithError(err)
		stdin.CloseWithError(err)
	}()
	return relay.NewClient(fromHelper, toHelper)
}

func explainEnd(j job.Job, code int, stderr string) error {
	const cannotRun, notFound = 126, 127
	if code == cannotRun || code == notFound {
		return hint.None(fmt.Errorf("fleet's helper does not run within %s: %s", j.Name, strings.TrimSpace(stderr)))
	}
	return hint.With(errors.New(j.Name+" has ended, or fleet's helper in it was killed"), "'fleet ps' shows its state")
}

// firstBytes keeps the start of what is written to it.
type firstBytes []byte

func (b *firstBytes) Write(data []byte) (int, error) {
	const most = 1000
	*b = append(*b, data[:min(len(data), most-len(*b))]...)
	return len(data), nil
}
