//go:build linux

// Package process runs a job as a process of the login: a plain one, or that of an Engine.
package process

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"slices"

	"github.com/fleet/fleet/internal/helper/joblog"
	"github.com/fleet/fleet/internal/helper/proc"
	"github.com/fleet/fleet/internal/helper/record"
	"github.com/fleet/fleet/internal/helper/runtime"
	"github.com/fleet/fleet/internal/helper/subprocess"
	"github.com/fleet/fleet/internal/helper/terminal"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
)

//go:embed leader.sh
var leaderScript string

type process struct {
	dirs   hostdir.Dirs
	spec   job.Spec
	folder record.Folder
	asked  runtime.Asked
	engine Engine // nil for a plain process

	// These are nil in a process that did not start the job.
	leader *exec.Cmd
	output *output
	guard  *guard // nil also unless the engine asks for one
}

// New implements runtime.New.
func New(dirs hostdir.Dirs, spec job.Spec) runtime.Runtime {
	return &process{dirs: dirs, spec: spec, folder: record.Of(dirs, spec.ID)}
}

// environment is the login's, and what holds the job to its cards.
func (p *process) environment() []string {
	own := append(p.spec.Assigned.Access.ProcessEnv(), job.Mark(p.spec.ID))
	return slices.Concat([]string{"PYTHONUNBUFFERED=1"}, subprocess.Environment(), own, p.spec.Terminal.Env(), p.spec.Assigned.Env())
}

func (p *process) dir() string {
	if p.engine != nil { // the job's folder is one of the image
		return "/"
	}
	return cmp.Or(string(p.spec.Dir), os.Getenv("HOME"))
}

// text returns what the job's shell evaluates. The braces make a text that is cut short a syntax error.
func (p *process) text() string {
	exports := ""
	if len(p.spec.Env) > 0 {
		exports = "export " + sh.Quote(p.spec.Env...) + "; "
	}
	command := p.spec.ShellText()
	if words := p.spec.Command; len(words) > 1 {
		// A program takes the shell's place, so that its own answer to SIGTERM is the job's exit code.
		command = "case $(command -v -- " + sh.Quote(words[0]) + ") in */*) exec " + command + ";; esac; " + command
	}
	command = p.spec.InShell(command)
	// bash shows the line that has a syntax error, so the command is evaluated apart from the values.
	return "{ " + exports + "unset _text; eval " + sh.Quote(command) + "; }"
}

func shell() []string {
	if bash, err := exec.LookPath("bash"); err == nil {
		return []string{bash, "--norc"}
	}
	return []string{"/bin/sh"}
}

func (p *process) Start(ctx context.Context, claim runtime.Claim) (job.Start, error) {
	if err := p.start(ctx, claim); err != nil {
		p.finishEngine(ctx)
		if !p.folder.IsWaiting() { // else it has the log of earlier attempts
			p.folder.Remove()
		}
		return job.Start{}, err
	}
	return job.Start{Handle: p.spec.ID, Name: p.spec.Assigned.Name}, nil
}

func (p *process) start(ctx context.Context, claim runtime.Claim) error {
	log, err := p.folder.Create(p.spec)
	if err != nil {
		return fmt.Errorf("cannot write the job's record: %w", err)
	}
	command, container, err := p.create(ctx)
	if err != nil {
		log.Close()
		return err
	}
	if err := p.openOutput(log); err != nil {
		log.Close()
		return err
	}
	text, err := p.startLeader()
	if err != nil {
		p.output.close()
		return err
	}
	// The leader waits for its text, so nothing runs before the session is on record.
	session := proc.SessionOf(p.leader.Process.Pid)
	err = claim.TieTo(cmp.Or(container, session))
	if err == nil {
		err = p.folder.NoteStart(session)
	}
	if _, isStopped := p.folder.Marked(runtime.Stopped); err == nil && !isStopped {
		_, _ = text.WriteString(command) // fails only if the job was killed, which Wait tells
	}
	text.Close()
	if err != nil {
		_ = p.leader.Wait()
		p.output.close()
	}
	return err
}

// openOutput leaves no terminal open if it fails: a supervisor that waits may try again for days.
func (p *process) openOutput(log *joblog.Writer) (err error) {
	var jobsTerminal *terminal.Terminal
	if p.spec.Terminal != nil {
		jobsTerminal, err = terminal.Open(p.dirs, p.spec)
		if err != nil {
			return err
		}
	}
	p.output, err = collectOutput(log, path.Join(string(p.folder), "log"), jobsTerminal)
	if err != nil && jobsTerminal != nil {
		jobsTerminal.Close()
	}
	return err
}

// startLeader returns the pipe for the job's text.
func (p *process) startLeader() (*os.File, error) {
	defer p.output.closeJobsEnds()
	leadersEnd, text, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer leadersEnd.Close()
	p.leader = exec.Command("/bin/sh", append([]string{"-c", leaderScript, "fleet-job", p.folder.DraftPath()}, shell()...)...)
	p.leader.Dir = p.dir()
	p.leader.Env = append(p.environment(), "PWD="+p.dir())
	spec, _ := p.specInMemory() // without it the job runs, and only cannot be entered
	defer spec.Close()
	p.leader.ExtraFiles = []*os.File{leadersEnd, spec}
	if p.guard != nil {
		defer p.guard.lifeline.Close()
		p.leader.ExtraFiles = append(p.leader.ExtraFiles, p.guard.lifeline)
	}
	hasOnePipe := p.spec.Task != nil // nobody attaches to a task, and only one pipe keeps the order of its lines
	if err := p.output.start(p.leader, hasOnePipe); err != nil {
		text.Close()
		return nil, fmt.Errorf("cannot start a process in %s: %w", p.dir(), err)
	}
	return text, nil
}

func (p *process) Logs(ctx context.Context, to io.Writer) error {
	return joblog.Copy(ctx, string(p.folder), to, to, func() bool { return false })
}
