package docker

import (
	"context"
	_ "embed"
	"io"
	"strconv"
	"strings"

	"github.com/fleet/fleet/internal/container"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
)

var (
	//go:embed follow.sh
	followScript string
	//go:embed logs.sh
	logsScript string
	//go:embed attach.sh
	attachScript string
)

// Logs implements hostconn.Manager.
func (Manager) Logs(
	ctx context.Context, host hostconn.Host, jobs []job.Job, options hostconn.LogOptions, emit func(hostconn.LogLine),
) error {
	var sampled []string
	for _, j := range jobs {
		if options.Redraws && j.State == job.Running {
			sampled = append(sampled, j.Handle)
		}
	}
	return hostconn.StreamLogs(ctx, host, jobs, options, emit, sh.Script{
		Name: "docker logs", Text: followScript + logsScript,
		Vars: []sh.Var{
			{Name: "redraws", Value: strings.Join(sampled, " ")},
			{Name: "mark_size", Value: strconv.Itoa(container.LogMarkSize)},
		},
	})
}

// Attach implements hostconn.Manager.
func (Manager) Attach(ctx context.Context, host hostconn.Host, j job.Job, stdout, stderr io.Writer) (job.Job, error) {
	script := sh.Script{Name: "docker logs", Text: followScript + attachScript, Args: []string{j.Handle}, Timeout: sh.NoTimeout}
	return job.Job{}, host.Stream(ctx, host.Script(script), stdout, stderr)
}
