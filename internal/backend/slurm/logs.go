package slurm

import (
	"context"
	_ "embed"
	"io"

	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
)

//go:embed logs.sh
var logsScript string

// Logs implements backend.Backend.
func (*Backend) Logs(
	ctx context.Context, host hostconn.Host, jobs []job.Job, options hostconn.LogOptions, emit func(hostconn.LogLine),
) error {
	return hostconn.StreamLogs(ctx, host, jobs, options, emit, sh.Script{Name: "logs", Text: library + logsScript})
}

// Attach implements backend.Backend. It waits for a job that has not started. stderr is mixed into stdout.
func (*Backend) Attach(ctx context.Context, host hostconn.Host, j job.Job, stdout, _ io.Writer) (job.Job, error) {
	return job.Job{}, hostconn.CopyLog(ctx, host, j, stdout, sh.Script{Name: "logs", Text: library + logsScript})
}
