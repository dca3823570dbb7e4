//go:build linux

package environment

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/fleet/fleet/internal/helper/proc"
	"github.com/fleet/fleet/internal/helper/subprocess"
	"github.com/fleet/fleet/internal/sh"
)

const (
	// endGrace is how long a tool has to put its cache in order, once it is told to end.
	endGrace     = 5 * time.Second
	pollInterval = 50 * time.Millisecond
	// noCards keeps a tool off the cards, since none is claimed for it.
	noCards = "CUDA_VISIBLE_DEVICES="
)

// mark is in the environment of every process that makes this one.
func (m *maker) mark() string { return "FLEET_MAKING=" + m.dir }

// endProcesses returns when no process with the mark is left.
func (m *maker) endProcesses() {
	signal := syscall.SIGTERM
	for began := time.Now(); ; time.Sleep(pollInterval) {
		pids := proc.Find(proc.Session{}, m.mark())
		if len(pids) == 0 {
			return
		}
		for _, pid := range pids {
			_ = syscall.Kill(pid, signal) // it may just have ended
		}
		signal = 0
		if time.Since(began) > endGrace {
			signal = syscall.SIGKILL
		}
	}
}

// run returns when cmd has ended, and all that it has started. Its output goes to the log, unless it has a Stdout.
func (m *maker) run(cmd *exec.Cmd) error {
	if cmd.Stdout == nil {
		cmd.Stdout = m.log
	}
	cmd.Stderr = m.log
	cmd.Env = append(slices.Clip(cmd.Env), m.mark(), noCards)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error {
		m.endProcesses()
		return nil
	}
	cmd.WaitDelay = time.Second
	err := cmd.Run()
	m.endProcesses()
	if errors.Is(err, exec.ErrWaitDelay) { // it has succeeded, and left a process with its output open
		return nil
	}
	return err
}

// shell returns a command that runs text among the copied files, after the modules and source files.
// It is a login shell if there are any, as the job's will be.
func (m *maker) shell(ctx context.Context, text string) (*exec.Cmd, error) {
	enter := "cd " + sh.Quote(m.sourceDir()) + " || exit\n"
	load := "{\n" + enter + string(m.Load) + enter + "export " + noCards + "\n} >&2\n"
	// By a file, since an argument is open to other logins.
	script := path.Join(m.dir, "script")
	if err := os.WriteFile(script, []byte(load+text+"\n"), 0o600); err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, "bash", script)
	if m.Load != "" {
		cmd = exec.CommandContext(ctx, "bash", "-l", script)
	} else if cmd.Err != nil {
		cmd = exec.CommandContext(ctx, "/bin/sh", script)
	}
	own := []string{"FLEET_ENV=" + m.prefix(), "FLEET_CODE=" + m.sourceDir()}
	cmd.Env = slices.Concat(subprocess.Environment(), m.Env, own)
	return cmd, nil
}

// loadedVariables returns the variables that the modules and source files leave, which may bring the tool.
func (m *maker) loadedVariables(ctx context.Context) (variables, error) {
	// The zero byte ends whatever a profile has printed.
	cmd, err := m.shell(ctx, `printf '\0'; exec cat /proc/self/environ`)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	cmd.Stdout = &out
	if err := m.run(cmd); err != nil {
		return nil, fmt.Errorf("its modules and source files cannot be loaded (%w)", err)
	}
	_, entries, _ := strings.Cut(out.String(), "\x00")
	return strings.FieldsFunc(entries, func(c rune) bool { return c == 0 }), nil
}

// variables are NAME=VALUE entries, of which the last of a name counts.
type variables []string

func (v variables) get(name string) string {
	for _, entry := range slices.Backward(v) {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return ""
}
