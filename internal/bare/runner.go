package bare

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/remote"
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

// Runner manages bare jobs.
type Runner struct{}

// Kind implements job.Runner.
func (Runner) Kind() string { return Kind }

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

// Logs implements job.Runner.
func (Runner) Logs(ctx context.Context, host job.Host, jobs []job.Job, options job.LogOptions, emit func(job.LogLine)) error {
	jobs, foreign := reachable(jobs)
	if len(jobs) == 0 {
		return foreign
	}
	tail := remote.Var{Name: "tail"}
	if options.Tail >= 0 {
		tail.Value = strconv.Itoa(options.Tail)
	}
	script := remote.Script{Name: "logs", Text: logsScript, Args: job.Handles(jobs), Vars: []remote.Var{tail}}
	return cmp.Or(job.StreamLogs(ctx, host, jobs, options.Follow, emit, script), foreign)
}

// Attach implements job.Runner. A bare job's stderr is mixed into its stdout.
func (Runner) Attach(ctx context.Context, host job.Host, j job.Job, stdout, stderr io.Writer) error {
	return host.Stream(ctx, host.Script(remote.Script{
		Name: "attach", Text: logsScript + `print_log "$1"`, Args: []string{j.Handle}, Timeout: remote.NoTimeout,
		Vars: []remote.Var{{Name: "tail"}, job.Flag("follow", true)},
	}), stdout, stderr)
}

// Stop implements job.Runner. It ends each job's whole process tree.
func (Runner) Stop(ctx context.Context, host job.Host, jobs []job.Job, grace time.Duration) error {
	jobs, foreign := reachable(jobs)
	_, err := host.Run(ctx, host.Script(remote.Script{
		Name: "stop", Text: processesLibrary + stopScript, Args: job.Handles(jobs), Timeout: grace + time.Minute,
		Vars: []remote.Var{job.Grace(grace)},
	}))
	return cmp.Or(err, foreign)
}

// Halt returns a script that stops the job with that id once it has started. It
// leaves alone a job that is being stopped already, which may have more grace.
func Halt(id string, grace time.Duration) remote.Script {
	return remote.Script{
		Name: "stop", Text: processesLibrary + haltScript + stopScript, Timeout: grace + time.Minute,
		Vars: []remote.Var{job.Grace(grace), {Name: "job_id", Value: id}},
	}
}

// Remove implements job.Runner.
func (Runner) Remove(ctx context.Context, host job.Host, jobs []job.Job) error {
	_, err := host.Run(ctx, host.Script(remote.Script{
		Name: "remove jobs", Args: job.Handles(jobs), Timeout: 10 * time.Minute,
		Text: `cd "$host_dir/jobs" && printf './%s\0' "$@" | xargs -0 rm -rf`,
	}))
	return err
}
