//go:build linux

package process

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/fleet/fleet/internal/helper/proc"
	"github.com/fleet/fleet/internal/helper/record"
	"github.com/fleet/fleet/internal/helper/runtime"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

// specDescriptor is where a job's leader keeps the Spec open. Its variables may be secrets, so it is on no disk.
const specDescriptor = 4

func (p *process) specInMemory() (*os.File, error) {
	text, err := json.Marshal(p.spec)
	if err != nil {
		return nil, err
	}
	return proc.FileInMemory(text)
}

// Find returns the Spec of the login's running job with that id, and calls ended when the job's command has ended.
func Find(dirs hostdir.Dirs, id string, ended func()) (job.Spec, error) {
	session := record.Of(dirs, id).Session()
	text, err := session.ReadLeadersFile(specDescriptor)
	if !session.LeaderRuns() {
		return job.Spec{}, hint.With(errors.New("the job does not run just now"), "'fleet ps' shows its state")
	}
	if err != nil {
		err = fmt.Errorf("the job's variables cannot be read: %w", err)
		return job.Spec{}, hint.With(err, "a job that an older fleet started cannot be entered")
	}
	spec, err := job.ParseSpec(text)
	if err != nil {
		return job.Spec{}, err
	}
	go func() {
		for session.LeaderRuns() {
			time.Sleep(pollInterval / 2) // sooner than the supervisor sends SIGTERM to what is left
		}
		ended()
	}()
	return spec, nil
}

func (p *process) Exec(ctx context.Context, command runtime.Command) *exec.Cmd {
	if p.engine != nil {
		return p.execInEngine(ctx, command)
	}
	inside := process{spec: p.spec}
	// What the job's setup prints goes to stderr, or it would spoil the stream of rsync and its like.
	const divertStdout, restoreStdout = "exec 8>&1 >&2; ", "exec >&8 8>&-; "
	inside.spec.Command, inside.spec.Terminal = job.Words{restoreStdout + command.Text}, command.Terminal
	return p.asPartOfJob(ctx, divertStdout, inside.text(), inside.environment())
}

// asPartOfJob returns a command that evaluates text as one of the job's processes. before is open to other logins, and text is not.
func (p *process) asPartOfJob(ctx context.Context, before, text string, env []string) *exec.Cmd {
	// The supervisor looks for the job's processes once the leader has gone. One that started later would outlast the claim.
	whileJobRuns := fmt.Sprintf("kill -0 %d 2>/dev/null || exit %d; ", p.folder.Session().Leader(), job.KilledCode)
	words := append(shell(), "-c", whileJobRuns+before+`_text=$(cat <&3); exec 3<&-; eval "$_text"`)
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Dir = p.dir()
	cmd.Env = append(env, "PWD="+p.dir(), p.enteredMark())
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGHUP) }
	file, err := proc.FileInMemory([]byte(text))
	cmd.ExtraFiles = []*os.File{file}
	if err != nil {
		cmd.Err = err
	}
	return cmd
}

// enteredMark is in the environment of what has come into the job later, such as a shell or an editor.
func (p *process) enteredMark() string { return "FLEET_ENTERED_JOB=" + p.spec.ID }

func (p *process) Helper(ctx context.Context) (string, error) {
	if p.engine != nil {
		return p.engine.Helper(ctx)
	}
	return fmt.Sprintf("/proc/%d/exe", os.Getpid()), nil
}
