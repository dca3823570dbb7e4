package lab

import (
	_ "embed"
	"fmt"
	"strings"
)

// StopSSHD ends the host's sshd and its connections, so that its port refuses new ones. What they started goes on.
func (h *Host) StopSSHD(t T) {
	t.Helper()
	h.Run(t, "root", `while pids=$(ps -o pid=,stat= -C sshd,sshd-session,sshd-auth | awk '$2 !~ /^Z/ { print $1 }') && [ -n "$pids" ]; do
		kill -KILL $pids 2>/dev/null
	done; rm -f /run/sshd.pid /run/sshd.ended`)
}

// StartSSHD undoes StopSSHD, and waits until sshd listens. Flags are sshd's own, as shell text.
func (h *Host) StartSSHD(t T, flags ...string) {
	t.Helper()
	h.Run(t, "root", fmt.Sprintf(`umask 077 && "$(command -v sshd)" -E %s %s </dev/null >/dev/null 2>&1`, sshLogPath,
		strings.Join(flags, " ")))
	must(t, eventually(bootLimit, func() error {
		_, err := h.run("root", "test -s /run/sshd.pid")
		return err
	}))
}

//go:embed reboot.sh
var rebootScript string

// Reboot kills all that runs on the host at once, unheard by its clients, and starts Docker and sshd under a new boot id. The disks stay.
func (h *Host) Reboot(t T) {
	t.Helper()
	h.Cut(t)
	h.Run(t, "root", rebootScript)
	if h.spec.Docker {
		must(t, h.startDocker())
	}
	h.StartSSHD(t)
	h.Mend(t)
}

//go:embed fill.sh
var fillScript string

// FillDisk leaves no room on /home, /tmp, /var/tmp or /var/lib/docker until free is called. Empty files can still be made.
func (h *Host) FillDisk(t T, disk string) (free func()) {
	t.Helper()
	h.Run(t, "root", "disk="+disk+"\n"+fillScript)
	return func() {
		t.Helper()
		h.Run(t, "root", fmt.Sprintf("mount -o remount,size=50%% %s && rm %[1]s/.filler", disk))
	}
}

//go:embed limit_memory.sh
var limitMemoryScript string

// LimitMemory makes the kernel kill a process of the host, or a child that it starts later, past 32 MiB.
func (h *Host) LimitMemory(t T, pid string) {
	t.Helper()
	h.Run(t, "root", fmt.Sprintf("cgroup=%s pid=%s\n%s", h.cgroup(), pid, limitMemoryScript))
}
