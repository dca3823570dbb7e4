//go:build linux

package prepare

import (
	"os/exec"
	"syscall"
	"time"

	"github.com/fleet/fleet/internal/helper/subprocess"
)

// killDelay is how long a cancelled program has to end.
const killDelay = 10 * time.Second

// cancellable makes the end of cmd's context reach its children too: docker before 25 passes no signal on to a plugin.
func cancellable(cmd *exec.Cmd) *exec.Cmd {
	subprocess.SignalGroupOnCancel(cmd, syscall.SIGTERM, killDelay)
	return cmd
}
