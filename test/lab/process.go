package lab

import (
	"fmt"

	"github.com/fleet/fleet/test/lab/gpu"
)

// startTime is empty unless the host has a live process with that id.
func (h *Host) startTime(pid int) string {
	return gpu.StartTime(fmt.Sprintf("/proc/%d/root/proc", h.init.Process.Pid), pid)
}

// kill signals a process of the host, and waits for it to end.
func (h *Host) kill(t T, signal string, pid int) {
	t.Helper()
	h.Run(t, "root", fmt.Sprintf("kill -%s %d", signal, pid))
	must(t, eventually(bootLimit, func() error {
		if h.startTime(pid) != "" {
			return fmt.Errorf("process %d of %s outlives SIG%s", pid, h.Name, signal)
		}
		return nil
	}))
}
