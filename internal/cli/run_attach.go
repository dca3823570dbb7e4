package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/jobctl"
	"github.com/fleet/fleet/internal/lines"
	"github.com/fleet/fleet/internal/view"
)

// followOptions say how a job is followed to its end.
type followOptions struct {
	timeout time.Duration // the job's, if it is known
	// mayHaveTerminal says to use the job's terminal, if it has one.
	mayHaveTerminal bool
	// stops reports, after an interrupt, whether the job is to be stopped too.
	stops func() bool
}

func (a *app) attach(ctx context.Context, pool *hosts.Pool, started hosts.Result[[]job.Job], how followOptions) error {
	stdout, stderr, flush := a.term.JobOutput(started.Host, started.Value[0])
	lastOutput := newLastLines()
	lastErrors := newLastLines()
	show := func(h *hosts.Host, conn hostconn.Host, attempt job.Job) (job.Job, error) {
		return h.Backend.Attach(ctx, conn, attempt, io.MultiWriter(stdout, lastOutput), io.MultiWriter(stderr, lastErrors))
	}
	if how.mayHaveTerminal {
		show = a.showTerminal(ctx, show)
	}
	j, err := jobctl.Follow(ctx, pool, started.Host, started.Value[0], show)
	flush()
	if errors.Is(err, view.ErrLeft) || ctx.Err() != nil && !how.stops() {
		// SIGTERM may be the laptop shutting down, which the job must outlive.
		a.term.Note("%s goes on; 'fleet on %s attach %[1]s' picks it up again", j.Name, started.Host)
		if ctx.Err() == nil {
			a.jobCode = new(0) // leaving is no failure, even if another host of the set was unreachable
		}
		return nil
	}
	if ctx.Err() != nil {
		a.term.Note("stopping %s; Ctrl-C again leaves at once", j.Name)
		a.term.RecordJobs(jobctl.Stop(context.WithoutCancel(ctx), pool, jobList{started}, defaultGrace))
		return nil
	}
	a.term.JobEnded(started.Host, j)
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", started.Host, err)
	case j.ExitCode == nil && j.Scheduled != nil:
		return hint.With(fmt.Errorf("%s: %s", j.Name, cmp.Or(j.Note, string(j.State))),
			"'fleet on %s logs %s' shows how far it came", started.Host, j.Name)
	case j.ExitCode == nil && j.State == job.Stopped:
		return hint.None(fmt.Errorf("%s was stopped while it waited for cards", j.Name))
	case j.ExitCode == nil:
		return hint.With(fmt.Errorf("%s was lost on %s, with no exit code", j.Name, started.Host),
			"its processes were killed there, or the host restarted")
	case j.State == job.Failed && *j.ExitCode == 0: // it was ended for a reason, and exited with 0
		return hint.None(fmt.Errorf("%s: %s", j.Name, j.Note))
	case j.Note != "":
		a.term.Warn(j.Name + ": " + j.Note)
	case j.State == job.Stopped:
		a.term.Warn(j.Name + " was stopped")
	case how.timeout > 0 && *j.ExitCode == job.TimedOutCode:
		a.term.Warn(j.Name + " ran into its time-out")
	}
	if j.State == job.Failed && (lastErrors.missesConda(j) || lastOutput.missesConda(j)) {
		a.term.Warn(loadConda)
	}
	a.jobCode = j.ExitCode
	return nil
}

// startupWatch is how long a detached job is watched, in case it dies at once.
const startupWatch = 1500 * time.Millisecond

// lastLines keeps the end of a job's output.
type lastLines struct {
	*lines.Writer
	tail lines.Tail
}

func newLastLines() *lastLines {
	l := &lastLines{tail: lines.Tail{Keep: 12}}
	l.Writer = lines.NewWriter(l.tail.Add)
	return l
}

func (l *lastLines) below(head string) string {
	l.Flush()
	return strings.Join(append([]string{head}, l.tail.Lines...), "\n")
}

// An interactive shell would find conda too, but ~/.bashrc may set CUDA_VISIBLE_DEVICES and so lead to a colleague's card.
const loadConda = "a job's shell does not get conda from ~/.bashrc, so load it in the command, as in: " +
	"'. ~/miniconda3/etc/profile.d/conda.sh && conda activate ENV && COMMAND'. " +
	"In a login on the host, 'conda info --base' prints conda's folder"

var condaMissing = regexp.MustCompile(`\bconda: (command )?not found|before 'conda activate'|configured to use 'conda activate'`)

func (l *lastLines) missesConda(j job.Job) bool {
	l.Flush()
	return j.ShownKind() != job.KindContainer && slices.ContainsFunc(l.tail.Lines, condaMissing.MatchString)
}

// checkStart keeps a detached job that dies at once from passing for started.
func (a *app) checkStart(ctx context.Context, pool *hosts.Pool, started hosts.Result[[]job.Job]) error {
	ctx, cancel := context.WithTimeout(ctx, startupWatch)
	defer cancel()
	output := newLastLines()
	j, _ := jobctl.Attach(ctx, pool, started.Host, started.Value[0], output, output) // an error means that it goes on
	if j.State.Ended() {
		a.term.JobEnded(started.Host, j)
	}
	if j.State != job.Failed {
		return nil
	}
	next := "correct that, and run it again"
	if output.missesConda(j) {
		next = loadConda
	}
	return hint.With(errors.New(output.below(j.Name+" died at once")), "%s", next)
}
