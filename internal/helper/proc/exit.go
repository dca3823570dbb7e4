//go:build linux

package proc

import (
	"os"
	"syscall"
)

// ExitCode returns the code that a shell would report: 128+N after signal N.
func ExitCode(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}
