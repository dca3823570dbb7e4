package docker

import (
	"context"
	_ "embed"
	"io"
	"strconv"

	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
)

//go:embed logs.sh
var logsScript string

// Logs implements hostconn.Runner.
func (Runner) Logs(ctx context.Context, host hostconn.Host, jobs []job.Job, options hostconn.LogOptions, emit func(hostconn.LogLine)) error {
	tail := "all"
	if options.Tail >= 0 {
		tail = strconv.Itoa(options.Tail)
	}
	return hostconn.StreamLogs(ctx, host, jobs, options.Follow, emit, sh.Script{
		Name: "docker logs", Text: logsScript, Args: job.Handles(jobs),
		Vars: []sh.Var{{Name: "tail", Value: tail}},
	})
}

// Attach implements hostconn.Runner.
func (Runner) Attach(ctx context.Context, host hostconn.Host, j job.Job, stdout, stderr io.Writer) error {
	return host.Stream(ctx, host.Script(sh.Script{
		Name: "docker logs", Args: []string{j.Handle}, Timeout: sh.NoTimeout,
		Text: logsScript + `attach "$1"`,
	}), stdout, stderr)
}
