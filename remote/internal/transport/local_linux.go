package transport

import (
	"os/exec"
	"syscall"
)

// startOwnSession does as sshd does, so that a script can signal its whole
// process group and a Ctrl-C reaches only the client.
func startOwnSession(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return nil
}
