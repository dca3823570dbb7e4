package docker

import (
	"context"
	_ "embed"
	"io"
	"strconv"

	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/remote"
)

//go:embed logs.sh
var logsScript string

// Logs implements job.Runner.
func (Runner) Logs(ctx context.Context, host job.Host, jobs []job.Job, options job.LogOptions, emit func(job.LogLine)) error {
	tail := "all"
	if options.Tail >= 0 {
		tail = strconv.Itoa(options.Tail)
	}
	return job.StreamLogs(ctx, host, jobs, options.Follow, emit, remote.Script{
		Name: "docker logs", Text: logsScript, Args: job.Handles(jobs),
		Vars: []remote.Var{{Name: "tail", Value: tail}},
	})
}

// Attach implements job.Runner.
func (Runner) Attach(ctx context.Context, host job.Host, j job.Job, stdout, stderr io.Writer) error {
	return host.Stream(ctx, host.Script(remote.Script{
		Name: "docker logs", Args: []string{j.Handle}, Timeout: remote.NoTimeout,
		Text: logsScript + `attach "$1"`,
	}), stdout, stderr)
}
