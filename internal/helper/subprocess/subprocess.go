//go:build linux

// Package subprocess makes the helper's calls of programs that are not fleet's own.
package subprocess

import (
	"context"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/fleet/fleet/internal/hostdir"
)

// Environment returns the login's variables with fleet's PATH, which also has CUDA's folder and ~/.local/bin.
func Environment() []string {
	return append(hostdir.LoginEnvironment(), "PATH="+os.Getenv("PATH"))
}

// Command returns a command that runs in the home folder with Environment. It is killed with its children when ctx ends.
func Command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir = os.Getenv("HOME")
	cmd.Env = Environment()
	SignalGroupOnCancel(cmd, syscall.SIGKILL, time.Second)
	return cmd
}

// Shell is Command for a user's shell text. The text goes by a variable, since other logins can read a command line.
func Shell(ctx context.Context, text string) *exec.Cmd {
	cmd := Command(ctx, "/bin/sh", "-c", `set -- "$FLEET_TEXT"; unset FLEET_TEXT; eval "set --; $1"`)
	cmd.Env = append(cmd.Env, "FLEET_TEXT="+text)
	return cmd
}

// SignalGroupOnCancel makes the end of cmd's context send signal to its children too. cmd then has grace to end.
func SignalGroupOnCancel(cmd *exec.Cmd, signal syscall.Signal, grace time.Duration) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, signal) }
	cmd.WaitDelay = grace
}
