package docker

import (
	"context"
	_ "embed"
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
		Name: "docker logs", Text: logsScript, Args: handles(jobs),
		Vars: []remote.Var{{Name: "tail", Value: tail}},
	})
}
