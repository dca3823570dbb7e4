//go:build linux

package prepare

import (
	"os/exec"
	"syscall"
	"time"
)

// killDelay is how long a cancelled program has to end.
const killDelay = 10 * time.Second

// cancellable makes the end of cmd's context reach its children too: docker before 25 passes no signal on to a plugin.
func cancellable(cmd *exec.Cmd) *exec.Cmd {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = killDelay
	return cmd
}
