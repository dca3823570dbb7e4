//go:build linux

package process

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"syscall"

	"github.com/fleet/fleet/internal/helper/proc"
	"github.com/fleet/fleet/internal/helper/record"
	"github.com/fleet/fleet/internal/helper/runtime"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
)

// An Engine runs one job's image with no daemon. Its program stays in the foreground as the job's process, so the
// job has the record, log, terminal and signals of any other. A new one for the same Spec finds the container again.
type Engine interface {
	// Create readies the container once the job has its record, and runs nothing of the job.
	Create(ctx context.Context) (Created, error)
	// Exec returns the call that runs a command inside, and what tells that command of a hang-up if SIGHUP to the call does not.
	Exec(ctx context.Context, command runtime.Command) (call Call, hangUp func(), err error)
	// Helper is that of runtime.Runtime.
	Helper(ctx context.Context) (string, error)
	// Finish follows the end of the job's process, or a failed start. It returns when nothing of the container runs.
	Finish(ctx context.Context)
}

// A Call is a program of the host. Other logins can read its Args, but not its Env, which goes over the login's.
type Call struct {
	Args []string
	Env  []string
}

// Created is a container that is ready to run.
type Created struct {
	// Run runs it to its end, passes on its output, and exits with its code. It gets a stop's SIGTERM,
	// unless the job's record lists the container.
	Run Call
	// Session and Kill are for a container whose processes are not below Run's. The claim then lives with that session,
	// and that program is run if Run is killed while the supervisor is gone too.
	Session proc.Session
	Kill    []string
}

// In returns the runtime of a job whose process is the engine's.
func In(engine Engine, dirs hostdir.Dirs, spec job.Spec) runtime.Runtime {
	return &process{dirs: dirs, spec: spec, folder: record.Of(dirs, spec.ID), engine: engine}
}

// text has braces, which make a text that is cut short a syntax error.
func (c Call) text() string {
	exports := ""
	if len(c.Env) > 0 {
		exports = "export " + sh.Quote(c.Env...) + "; "
	}
	return "{ " + exports + "unset _text; exec " + sh.Quote(c.Args...) + "; }"
}

// create returns what the job's shell evaluates, and the container's session if it has its own.
func (p *process) create(ctx context.Context) (text string, container proc.Session, err error) {
	if p.engine == nil {
		return p.text(), container, nil
	}
	created, err := p.engine.Create(ctx)
	if err == nil && created.Kill != nil {
		p.guard, err = startGuard(created.Kill)
	}
	return created.Run.text(), created.Session, err
}

func (p *process) finishEngine(ctx context.Context) {
	if p.engine != nil {
		p.engine.Finish(ctx)
	}
	if p.guard != nil {
		p.guard.end()
		p.guard = nil
	}
}

func (p *process) execInEngine(ctx context.Context, command runtime.Command) *exec.Cmd {
	call, hangUp, err := p.engine.Exec(ctx, command)
	cmd := p.asPartOfJob(ctx, "", call.text(), p.environment())
	cmd.Err = cmp.Or(err, cmd.Err)
	if hangUp != nil {
		signal := cmd.Cancel
		cmd.Cancel = func() error {
			hangUp()
			return signal()
		}
	}
	return cmd
}

// guardScript runs its arguments a moment after its input has closed. A supervisor ends it sooner.
const guardScript = `read -r _; sleep 1; exec "$@"`

// A guard ends a container whose job's process has gone. It is none of the job's processes, so no kill of those reaches it.
type guard struct {
	cmd      *exec.Cmd
	lifeline *os.File // for the job's process to hold
}

func startGuard(kill []string) (*guard, error) {
	input, lifeline, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer input.Close()
	cmd := exec.Command("/bin/sh", append([]string{"-c", guardScript, "fleet-guard"}, kill...)...)
	cmd.Stdin, cmd.Dir = input, "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		lifeline.Close()
		return nil, err
	}
	return &guard{cmd, lifeline}, nil
}

func (g *guard) end() {
	_ = syscall.Kill(-g.cmd.Process.Pid, syscall.SIGKILL) // it may have ended
	_ = g.cmd.Wait()
	g.lifeline.Close()
}
