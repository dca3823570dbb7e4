package fleet

import (
	"context"

	"github.com/fleet/fleet/internal/execute"
)

// ExecOptions say what Exec runs, and where its input and output go.
type ExecOptions = execute.Options

// Executed tells how a command went on one host.
type Executed = execute.Executed

// Exec runs a command on every host. An exit code other than 0 makes a host Failed.
func (f *Fleet) Exec(ctx context.Context, options ExecOptions) []Result[Executed] {
	return execute.Run(ctx, f.pool, options)
}
