//go:build linux

package user

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/creack/pty"
)

// A Process is a run of fleet that may still be going. It is killed when the test ends.
type Process struct {
	user           *User
	cmd            *exec.Cmd
	args           []string
	stdout, stderr buffer
	keyboard       io.Writer
	ended          chan struct{}
}

type buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// Start starts fleet with pipes, and nothing on stdin.
func (u *User) Start(args ...string) *Process {
	u.t.Helper()
	return u.StartWithInput(nil, args...)
}

// StartWithInput starts fleet with pipes, and stdin.
func (u *User) StartWithInput(stdin io.Reader, args ...string) *Process {
	u.t.Helper()
	p := &Process{user: u, cmd: u.Command(args...), args: args}
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = stdin, &p.stdout, &p.stderr
	return p.start()
}

// StartWithOnePipe is Start with stderr joined to stdout, so that what fleet has printed first is there first.
func (u *User) StartWithOnePipe(args ...string) *Process {
	u.t.Helper()
	p := &Process{user: u, cmd: u.Command(args...), args: args}
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stdout
	return p.start()
}

func (p *Process) start() *Process {
	p.user.t.Helper()
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	p.user.must(p.cmd.Start())
	p.watch(func() {})
	return p
}

// OnTerminal starts fleet on a terminal of 80 columns.
func (u *User) OnTerminal(args ...string) *Process {
	u.t.Helper()
	p := &Process{user: u, cmd: u.Command(args...), args: args}
	p.cmd.Env = append(p.cmd.Env, "TERM=xterm")
	terminal, err := pty.StartWithSize(p.cmd, &pty.Winsize{Rows: 24, Cols: 80})
	u.must(err)
	p.keyboard = terminal
	p.watch(func() {
		_, _ = io.Copy(&p.stdout, terminal) // ends with an error when fleet does
		_ = terminal.Close()
	})
	return p
}

func (p *Process) watch(drain func()) {
	p.ended = make(chan struct{})
	go func() {
		drain()
		_ = p.cmd.Wait() // the exit code tells
		close(p.ended)
	}()
	p.user.t.Cleanup(func() {
		_ = p.cmd.Process.Kill()
		<-p.ended
	})
}

// Output returns what has been printed so far.
func (p *Process) Output() string { return p.stdout.String() + p.stderr.String() }

// Ended reports whether fleet has ended.
func (p *Process) Ended() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// Await waits until text has been printed.
func (p *Process) Await(text string) *Process {
	p.user.t.Helper()
	Eventually(p.user.t, "fleet prints "+text, func() bool { return p.Ended() || contains(p.Output(), text) })
	if !contains(p.Output(), text) {
		p.user.t.Fatalf("ended without printing %q: %s", text, p.Wait())
	}
	return p
}

// Type presses keys on the terminal.
func (p *Process) Type(keys string) *Process {
	p.user.t.Helper()
	_, err := io.WriteString(p.keyboard, keys)
	p.user.must(err)
	return p
}

// Signal signals fleet, unless it has ended.
func (p *Process) Signal(signal os.Signal) *Process {
	_ = p.cmd.Process.Signal(signal)
	return p
}

// Wait waits for fleet's end.
func (p *Process) Wait() Result {
	p.user.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(hangTimeout):
		p.user.t.Fatalf("fleet %s has not ended:\n%s", strings.Join(p.args, " "), p.Output())
	}
	return Result{p.stdout.String(), p.stderr.String(), p.cmd.ProcessState.ExitCode(), p.user.t, p.args}
}
