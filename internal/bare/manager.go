// Package bare lists and stops the jobs that run as plain processes of the login, with no Docker.
package bare

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
)

var (
	//go:embed logs.sh
	logsScript string
	//go:embed stop.sh
	stopScript string
	//go:embed halt.sh
	haltScript string
)

// foreignPrefix begins the handle of another login's job, which is out of reach.
const foreignPrefix = "claim:"

// Manager manages bare jobs.
type Manager struct{}

// Kind implements hostconn.Manager.
func (Manager) Kind() string { return job.KindProcess }

// reachable returns the login's own among jobs, and an error if there are others.
func reachable(jobs []job.Job) (own []job.Job, err error) {
	own = slices.DeleteFunc(slices.Clone(jobs), func(j job.Job) bool {
		foreign := strings.HasPrefix(j.Handle, foreignPrefix)
		if foreign {
			err = hint.With(fmt.Errorf("%s is a process of another login", j.Name), "ask %s, or root", j.User)
		}
		return foreign
	})
	return own, err
}

// Logs implements hostconn.Manager.
func (Manager) Logs(
	ctx context.Context, host hostconn.Host, jobs []job.Job, options hostconn.LogOptions, emit func(hostconn.LogLine),
) error {
	jobs, foreign := reachable(jobs)
	if len(jobs) == 0 {
		return foreign
	}
	if err := hostconn.StreamLogs(ctx, host, jobs, options, emit, sh.Script{Name: "logs", Text: logsScript}); err != nil {
		return err
	}
	return foreign
}

// Stop implements hostconn.Manager. It ends each job's whole process tree.
func (Manager) Stop(ctx context.Context, host hostconn.Host, jobs []job.Job, grace time.Duration) error {
	jobs, foreign := reachable(jobs)
	_, err := host.Run(ctx, host.Script(sh.Script{
		Name: "stop", Text: sh.Processes + stopScript, Args: job.Handles(jobs), Timeout: grace + time.Minute,
		Vars: []sh.Var{sh.Grace(grace)},
	}))
	return cmp.Or(err, foreign)
}

// Halt returns a script that stops the job with that id once it has started. It
// leaves alone a job that is being stopped already, which may have more grace.
func Halt(id string, grace time.Duration) sh.Script {
	return sh.Script{
		Name: "stop", Text: sh.Processes + haltScript + stopScript, Timeout: grace + time.Minute,
		Vars: []sh.Var{sh.Grace(grace), {Name: "job_id", Value: id}},
	}
}

// Remove implements hostconn.Manager.
func (Manager) Remove(ctx context.Context, host hostconn.Host, jobs []job.Job) error {
	var containers []string
	for _, j := range jobs {
		containers = append(containers, j.PodmanContainers...)
	}
	if len(containers) > 0 {
		const text = `printf '%s\n' "$@" | xargs podman rm --force --ignore --volumes >/dev/null`
		if _, err := host.Run(ctx, sh.Script{Name: "podman rm", Text: text, Args: containers, Timeout: 30 * time.Minute}); err != nil {
			return err
		}
	}
	_, err := host.Run(ctx, host.Script(sh.Script{
		Name: "remove jobs", Args: job.Handles(jobs), Timeout: 10 * time.Minute,
		Text: `cd "$host_dir/jobs" && printf './%s\0' "$@" | xargs -0 rm -rf`,
	}))
	return err
}
