//go:build linux

// Package runtime says what it takes to run a job in some way. Each way is a package below this one,
// is listed in the supervisor's table, and passes the suite in test/runtimetest.
package runtime

import (
	"context"
	"errors"
	"io"
	"os/exec"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/helper/proc"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

// A Runtime runs one placed job. A new one for the same Spec finds the job again, also in another process.
type Runtime interface {
	// Start returns once the job runs, on exactly its cards. After an error nothing runs, unless it wraps ErrUnsure.
	Start(ctx context.Context, claim Claim) (job.Start, error)
	// Wait returns when nothing of the job is left. An error says that how it ended cannot be told
	// just now; Wait may then be called again. A job that never started is lost.
	Wait(ctx context.Context) (job.Exit, error)
	// HasEnded reports whether the job's command is known to have ended. Wait may take longer to tell how.
	HasEnded(ctx context.Context) bool
	// Stop asks the job to end, and kills it after grace.
	Stop(ctx context.Context, why Reason, grace time.Duration) error
	// Exec returns a command that runs inside the job, with its folder, cards and variables.
	// If it is started in a session of its own, it gets SIGHUP when ctx ends.
	Exec(ctx context.Context, command Command) *exec.Cmd
	// Helper returns the path at which a command of Exec finds this program.
	Helper(ctx context.Context) (string, error)
	// Note adds a line of fleet's to the output of a job that runs.
	Note(ctx context.Context, text string) error
	// Logs writes the job's output so far.
	Logs(ctx context.Context, to io.Writer) error
}

// A Command is what Exec runs.
type Command struct {
	Text string // for bash, or for sh where there is none
	// Terminal is set if the caller starts the command on one.
	Terminal *job.Terminal
}

// InShell returns the arguments that run text in a container: in bash, or in sh where the image has none.
func InShell(text string) []string {
	const inBashOrSh = `command -v bash >/dev/null && exec bash --norc -c "$1"; exec sh -c "$1"`
	return []string{"sh", "-c", inBashOrSh, "sh", text}
}

// New makes the Runtime of a placed job.
type New func(dirs hostdir.Dirs, spec job.Spec) Runtime

// A Claim is a job's hold on its cards, as its Runtime sees it.
type Claim interface {
	// TieTo makes the claim also live while session has a process.
	TieTo(session proc.Session) error
}

// A Reason is why a job is asked to end. It names the mark that records that.
type Reason string

// The reasons.
const (
	Stopped  Reason = "stopped"
	TimedOut Reason = "timed-out"
	Yielded  Reason = "yielded"
	Outgrown Reason = "outgrown"
	Strayed  Reason = "strayed"
	Idle     Reason = "idle"
)

// Reasons are all that there are.
var Reasons = []Reason{Stopped, TimedOut, Yielded, Outgrown, Strayed, Idle}

// Asked remembers the reasons for which this process has asked a job to end, since a full disk takes no mark.
type Asked struct {
	mutex    sync.Mutex
	graces   map[Reason]time.Duration
	hasEnded bool
}

// Add reports false if the reason comes too late to count: a job that has ended by itself has not yielded, and is not to run again.
func (a *Asked) Add(why Reason, grace time.Duration) bool {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.hasEnded && why != Stopped {
		return false
	}
	if a.graces == nil {
		a.graces = map[Reason]time.Duration{}
	}
	a.graces[why] = grace
	return true
}

// Grace reports whether the reason was added, and the time that the job was given.
func (a *Asked) Grace(why Reason) (grace time.Duration, isAsked bool) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	grace, isAsked = a.graces[why]
	return grace, isAsked
}

// NoteEnd says that the job's command has ended.
func (a *Asked) NoteEnd() {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.hasEnded = true
}

// WithMarks returns exit with the reasons for which the job was asked to end.
func WithMarks(exit job.Exit, isMarked func(Reason) bool) job.Exit {
	exit.Stopped, exit.TimedOut = isMarked(Stopped), isMarked(TimedOut)
	exit.Yielded, exit.Outgrown, exit.Strayed = isMarked(Yielded), isMarked(Outgrown), isMarked(Strayed)
	exit.Idle = isMarked(Idle)
	exit.Stopped = exit.Stopped || exit.Idle
	if exit.TimedOut {
		exit.Code, exit.Lost = job.TimedOutCode, false
	}
	return exit
}

var (
	// ErrUnavailable is wrapped by the errors of a runtime that does not answer just now, through no fault of the job.
	ErrUnavailable = errors.New("does not answer")
	// ErrWrongCards is wrapped by the error of a Start that the host would give, or gave, other cards than the job's.
	ErrWrongCards = errors.New("the host hands out the wrong GPUs")
	// ErrNoToolkit is wrapped by the error of a Start on a host that is not set up to give containers their cards.
	ErrNoToolkit = errors.New("the host's Docker cannot give a container a GPU")
	// ErrUnsure is wrapped by the error of a Start after which the job may run, or may have.
	ErrUnsure = errors.New("it may have started")
)

// IsHostFault reports whether a Start that failed with err ran nothing, and may succeed later or on another host.
func IsHostFault(err error) bool {
	if err == nil || errors.Is(err, ErrUnsure) {
		return false
	}
	return errors.Is(err, ErrUnavailable) || errors.Is(err, ErrWrongCards) || errors.Is(err, ErrNoToolkit) || hostdir.IsDiskFull(err)
}

// FailedStart returns what a client is told of a Start that failed with err.
func FailedStart(err error) job.Start {
	return job.Start{Failure: err.Error(), Hint: hint.Of(err), IsHostFault: IsHostFault(err)}
}
